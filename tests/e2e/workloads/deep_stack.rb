# Burns CPU under a deep recursion. Usage: ruby deep_stack.rb [SECONDS] [DEPTH]  (900; try 5000 too)
# Right result: over 95% of the samples read <main>, Well#enter, DEPTH times Well#descend,
# Well#bottom. A stack over the profiler's limit keeps its leaf end, is visibly marked as cut and
# still counts: it is not dropped, and Well#descend is never shown as if it were the root.
require_relative "lib/gate"

class Well
  def enter(depth, stop)
    descend(depth, stop)
  end

  def descend(depth, stop)
    depth > 1 ? descend(depth - 1, stop) : bottom(stop)
  end

  def bottom(stop)
    while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
      i = 100_000
      i -= 1 while i > 0
    end
    caller_locations(0).size
  end
end

depth = Integer(ARGV[1] || 900)
frames = Well.new.enter(depth, Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0] || 3))
puts JSON.generate(descend_frames: depth, total_frames: frames)
