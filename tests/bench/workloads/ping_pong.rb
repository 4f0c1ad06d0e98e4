# Two threads pass a token through Queues and do nothing else: as many switches and GVL hand-offs as Ruby can make.
# Usage: ruby ping_pong.rb SECONDS
require_relative "gate"

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def round_trip_us(ping, pong, seconds)
  start, count = now, 0
  while now - start < seconds
    100.times do
      ping << :token
      pong.pop
    end
    count += 100
  end
  1e6 * (now - start) / count
end

WARM_UP_SECONDS = 0.2
ping, pong = Queue.new, Queue.new
Thread.new { loop { pong << ping.pop } }
Gate.enter
round_trip_us(ping, pong, WARM_UP_SECONDS)
Gate.leave(round_trip_us: round_trip_us(ping, pong, Float(ARGV.fetch(0))))
