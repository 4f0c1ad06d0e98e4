# One method, two hot lines. Usage: ruby line_numbers.rb [SECONDS]
# Right result: Ledger#tally has over 95% of the self time; 75% of that is on line 12 and 25% on
# line 14 (+-5 points of the printed shares), next to none on its "def" or "end" line.
# Its caller is <main> at line 23.
require_relative "lib/gate"
CLOCK = Process::CLOCK_THREAD_CPUTIME_ID

class Ledger
  def tally(n, cpu)
    a, b = 3 * n, n
    t0 = Process.clock_gettime(CLOCK)
    a -= 1 while a > 0 # 75%
    t1 = Process.clock_gettime(CLOCK)
    b -= 1 while b > 0 # 25%
    cpu[12] += t1 - t0
    cpu[14] += Process.clock_gettime(CLOCK) - t1
  end
end

cpu = Hash.new(0.0)
stop = Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0] || 3)
while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
  Ledger.new.tally(100_000 + rand(100_000), cpu)
end
puts JSON.generate(share_by_line: cpu.transform_values { |s| (s / cpu.values.sum).round(3) })
