# Threads that start and end at different times. Usage: ruby thread_lives.rb [SECONDS]
# Right result: each has its printed lifetime as wall time (+-1%) and its printed CPU time (+-2%).
require_relative "lib/workload"

def live(seconds)
  born = Workload.now
  thread = Thread.new do
    tid = Workload.tid
    (Workload.burn(0.002); sleep 0.004) while Workload.now < born + seconds
    { tid: tid, cpu_s: Workload.cpu, wall_s: Workload.now - born }
  end
  sleep Workload.seconds / 10
  thread
end

sleep 0.2
threads = [1.0, 0.8, 0.6].map { |share| live(Workload.seconds * share) }
Workload.report(threads: threads.map(&:value))
