# Objects whose bytes are mostly outside their slots, beside many that have none. Usage: ruby allocation_buffers.rb [SECONDS] [METHOD...]
# Right: each method has the printed bytes of alloc_space, within 25%.
require_relative "lib/workload"
require "objspace"

class Upload
  CHUNK = ("x" * 50_000).freeze

  def large_string; "x" * 2_000_000; end
  def large_array; Array.new(100_000); end
  def medium_string; "x" * 10_000; end
  def small_string; "x" * 1000; end
  def matched; ("x" * 1000) =~ /x/; end
  def shifted; Array.new(125).shift; end
  def appended; 20.times.with_object(+"") { |_, text| text << CHUNK }; end
  def plain; Object.new; end
end

upload = Upload.new
calls = { large_string: 1, large_array: 1, medium_string: 100, small_string: 1500, matched: 1000, shifted: 1000, appended: 1, plain: 2000 }
bytes = Hash.new(0)
sizes = calls.keys.map { |name| [name, ObjectSpace.memsize_of(upload.__send__(name))] }.to_h
# A match and a shift hand the buffer to a hidden object. A match also makes a MatchData, and an object for $~.
sizes[:shifted] = sizes[:small_string] + 40
sizes[:matched] = sizes[:shifted] + (RUBY_VERSION >= "3.3" ? 80 : 40) + 40
calls = calls.slice(*ARGV.drop(1).map(&:to_sym)) if ARGV[1]
Workload.ready
deadline = Workload.now + Workload.seconds
while Workload.now < deadline
  calls.each do |name, most|
    count = 1 + rand(most)
    count.times { upload.__send__(name) }
    bytes["Upload##{name}"] += count * sizes[name]
  end
  sleep 0.002
end
Workload.report(bytes: bytes)
