# Measures the time that a profiler takes from its target, 150 frames deep, a seventh of them C methods.
# Usage: ruby lost_time.rb SECONDS
#
# A loop reads the clock; any gap over 1 µs is time lost to an interrupt, a signal or a pause. Prints the loss in the
# best and the median 100 ms window. The machine's own noise moves the median by points and the best by tenths.
require_relative "gate"

class Probe
  def descend(depth, windows)
    return Array.new(windows) { window } if depth <= 0
    return descend(depth - 1, windows) unless depth % 5 == 0

    { a: 1 }.each_key { return descend(depth - 1, windows) } # rubocop:disable Lint/UnreachableLoop
  end

  def window
    first = last = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
    stop, lost = last + 100_000_000, 0
    while last < stop
      now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
      lost += now - last if now - last > 1000
      last = now
    end
    100.0 * lost / (last - first)
  end
end

WARM_UP_WINDOWS = 2
windows = WARM_UP_WINDOWS + (Float(ARGV.fetch(0)) * 10).ceil
Gate.enter
losses = Probe.new.descend(103, windows).drop(WARM_UP_WINDOWS).sort
Gate.leave(best_percent: losses.first, median_percent: losses[losses.size / 2])
