# A master forks two workers, then a child that detaches with Process.daemon (new PID, new parent,
# new session). The master outlives them all. Usage: ruby fork_daemon.rb [SECONDS]
# Right result: Jobs.worker_a, Jobs.worker_b (first half of the run) and Jobs.daemon (second half)
# each appear under their printed PID, within 10% of their printed CPU seconds. The master has
# next to no CPU. Jobs.worker_b is forked from a thread that is not the main one.
require_relative "lib/gate"

module Jobs
  def self.worker_a(s); spin(s); end
  def self.worker_b(s); spin(s); end
  def self.daemon(s); spin(s); end

  def self.spin(seconds)
    stop = Process.clock_gettime(Process::CLOCK_MONOTONIC) + seconds
    while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
      i = 100_000
      i -= 1 while i > 0
    end
  end
end

READER, WRITER = IO.pipe
def report(job)
  WRITER.write("#{job} #{Process.pid} #{Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)}\n")
end

half = Float(ARGV[0] || 3) / 2
fork { Process.setproctitle("app: worker a"); Jobs.worker_a(half); report(:worker_a) }
Thread.new { fork { Jobs.worker_b(half); report(:worker_b) } }.join
Process.waitall
fork { Process.daemon(true, true); Jobs.daemon(half); report(:daemon) }
WRITER.close
rows = READER.readlines.map(&:split) # ends when the daemon exits
Process.waitall
puts JSON.generate(rows.to_h { |job, pid, cpu| [job, { pid: pid.to_i, cpu_s: cpu.to_f.round(3) }] })
