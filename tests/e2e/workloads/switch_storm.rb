# Two threads bounce a token through Queues. Usage: ruby switch_storm.rb [SECONDS] [BURST]
# With BURST, "ping" sleeps for 15 ms after each that many round trips, and prints the time that it slept.
# Right result: time adds up; they wait under Rally.serve and Rally.answer; the sleeps are under Rally.rest (+-5%).
require_relative "lib/crew"

module Rally
  def self.serve(out, back, times); times.times { out << 1; back.pop }; end
  def self.answer(out, back); back << 1 while out.pop; end

  def self.rest
    started = Workload.now
    sleep 0.015
    Workload.now - started
  end
end

burst = ARGV[1] && Integer(ARGV[1])
out, back = Queue.new, Queue.new
crew = Workload::Crew.new
crew.add("ping") do
  stop, slept = Workload.now + Workload.seconds, 0.0
  while Workload.now < stop
    Rally.serve(out, back, burst || 100)
    slept += Rally.rest if burst
  end
  out.close
  slept
end
crew.add("pong") { Rally.answer(out, back) }
Workload.report(threads: crew.run)
