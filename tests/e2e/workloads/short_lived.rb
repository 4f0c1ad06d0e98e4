# One 100 ms child after another, by turns forked and freshly started. Usage: ruby short_lived.rb [SECONDS]
# Right result: every child's PID has samples, with names and lines resolved although the child is
# long gone. Brief.forked and Brief.spawned each have at least 80% of their printed CPU seconds.
module Brief
  def self.forked; spin; end
  def self.spawned; spin; end

  def self.spin
    stop = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.1
    while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < stop
      i = 20_000
      i -= 1 while i > 0
    end
  end
end

if ARGV[0] == "child"
  Brief.spawned
  exit
end

require "json"
require "rbconfig"
pids = { forked: [], spawned: [] }
stop = Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0] || 3)
while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
  pids[:forked] << Process.wait(fork { Brief.forked })
  system(RbConfig.ruby, "--disable-gems", __FILE__, "child") or abort "child failed"
  pids[:spawned] << $?.pid
end
puts JSON.generate(pids: pids, cpu_s: pids.transform_values { |list| list.size / 10.0 })
