# Calls so short that many ticks land in a frame that is half pushed or half popped.
# Usage: ruby call_storm.rb [SECONDS]
# Right result: every stack follows the printed call graph, and every frame is on its printed line.
require_relative "lib/gate"

class Storm
  PAIR = { key: 1 }.freeze
  def run(n); (left(n); right(n); Storm.aside) while (n -= 1) > 0; end
  def left(n); left_inner(n, 1, 2); end
  def left_inner(n, a, b); left_leaf(n + a + b); end
  def left_leaf(n); n.bit_length; end
  def right(n); PAIR.each_key { right_leaf(n) }; end
  def right_leaf(n); n; end
  def self.aside; nil; end
end

CALLS = {
  "Storm#run" => ["Storm#left", "Storm#right", "Storm.aside"],
  "Storm#left" => ["Storm#left_inner"],
  "Storm#left_inner" => ["Storm#left_leaf"],
  "Storm#left_leaf" => ["Integer#bit_length"],
  "Storm#right" => ["Hash#each_key"],
  "Hash#each_key" => ["block in Storm#right"],
  "block in Storm#right" => ["Storm#right_leaf"]
}.freeze
lines = Storm.instance_methods(false).to_h { |name| ["Storm##{name}", Storm.instance_method(name).source_location[1]] }
lines["Storm.aside"] = Storm.method(:aside).source_location[1]
lines["block in Storm#right"] = lines["Storm#right"]

storm = Storm.new
stop = Workload.now + Workload.seconds
storm.run(100_000) while Workload.now < stop
Workload.report(calls: CALLS, lines: lines)
