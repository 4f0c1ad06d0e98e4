# Burns equal CPU in 15 kinds of frame. Usage: ruby method_kinds.rb [SECONDS]
# Right result: the callers of Object#spin are these, each with 1/15 (6.7%, +-2 points) of the time:
#   Shop#instance_kind, Shop.singleton_kind, Tools.function_kind, Mixin#included_kind,
#   Front#prepended_kind, Shop#original_kind (called by its alias; Shop#alias_kind is also fine),
#   Shop#defined_kind (line 26), Shop#method_missing, block in Shop#block_kind,
#   block (2 levels) in Shop#nested_kind, Shop#rescue_kind (line 30), Shop#ensure_kind (line 31),
#   the block in Shop#c_kind under the C method Hash#each_key, anonymous_kind (no other class's
#   name), <main>. "rescue in" / "ensure in" frames are optional. No frame is unknown.
# Prints the CPU share measured for each kind and Ruby's own label for its frame.
require_relative "lib/gate"
CPU = Hash.new(0.0)
LABEL = {}
def spin(kind)
  LABEL[kind] ||= caller_locations(1, 1)[0].then { |l| "#{l.label}:#{l.lineno}" }
  t0 = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
  i = 150_000 + rand(100_000) # uneven, so that no sampling rate locks on to the loop
  i -= 1 while i > 0
  CPU[kind] += Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) - t0
end
module Tools; module_function def function_kind; spin(:module_function); end; end
module Mixin; def included_kind; spin(:included); end; end
module Front; def prepended_kind; spin(:prepended); end; end
class Shop
  def instance_kind; spin(:instance); end
  def self.singleton_kind; spin(:singleton); end
  define_method(:defined_kind) { spin(:define_method) }
  def method_missing(*); spin(:method_missing); end
  def block_kind; once { spin(:block) }; end
  def nested_kind; once { once { spin(:nested_block) } }; end
  def rescue_kind; raise "x"; rescue; spin(:rescue); end
  def ensure_kind; raise "x"; ensure; spin(:ensure); end
  def c_kind; { a: 1 }.each_key { spin(:c_method) }; end
  def original_kind; spin(:aliased); end
  alias alias_kind original_kind
  def prepended_kind; raise "hidden by Front"; end
  def once; yield; end
  include Mixin
  prepend Front
end
shop = Shop.new
anon = Class.new { def anonymous_kind; spin(:anonymous_class); end }.new
stop = Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0] || 3)
while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
  shop.instance_kind; Shop.singleton_kind; Tools.function_kind; shop.included_kind
  shop.prepended_kind; shop.alias_kind; shop.defined_kind; shop.no_such_kind
  shop.block_kind; shop.nested_kind; shop.rescue_kind; (shop.ensure_kind rescue nil)
  shop.c_kind; anon.anonymous_kind; spin(:top_level)
end
puts JSON.generate(share: CPU.transform_values { |s| (s / CPU.values.sum).round(3) }, label: LABEL)
