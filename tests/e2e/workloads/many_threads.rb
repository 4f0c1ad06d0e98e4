# 500 named sleepers and one busy thread. Usage: ruby many_threads.rb [SECONDS]
# Right result: CPU: thread "busy-worker-with-a-long-name" (whole, not cut to the kernel's 15 bytes)
# has Worker#grind within 10% of the printed CPU seconds; the sleepers have next to none.
# Wall: each of "sleeper-000" to "sleeper-499" has about SECONDS in Worker#doze -> Thread::Queue#pop,
# also when the profiler attaches after they fell asleep (they do not wake until the end).
require_relative "lib/workload"

class Worker
  def doze(queue)
    queue.pop
  end

  def grind(seconds)
    stop = Process.clock_gettime(Process::CLOCK_MONOTONIC) + seconds
    while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
      i = 100_000
      i -= 1 while i > 0
    end
    Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
  end
end

seconds = Float(ARGV[0] || 3)
queue = Queue.new
sleepers = Array.new(500) do |n|
  Thread.new { Thread.current.name = format("sleeper-%03d", n); Worker.new.doze(queue) }
end
Thread.pass until queue.num_waiting == 500
Workload.ready
started = Workload.now
cpu = Thread.new { Thread.current.name = "busy-worker-with-a-long-name"; Worker.new.grind(seconds) }.value
asleep = Workload.now - started
queue.close
sleepers.each(&:join)
puts JSON.generate(sleepers: sleepers.size, wall_s_each: asleep, busy_cpu_s: cpu.round(3))
