# Hot methods compiled by YJIT. Usage: ruby yjit.rb [SECONDS]  (Ruby 3.1+ built with YJIT; else exit 77)
# Right result: Engine#heavy has 75% and Engine#light 25% (+-5 points of the printed shares), both
# under <main> -> Engine#run, with no unknown frames. YJIT does not keep a leaf frame's position
# current, so any line inside the right method is accepted; Engine#run is at line 29 or 31.
require_relative "lib/workload"
require "rbconfig"
unless defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled?
  (warn "needs a Ruby built with YJIT"; exit 77) if !defined?(RubyVM::YJIT) || ARGV[1]
  exec(RbConfig.ruby, "--yjit", __FILE__, ARGV[0] || "3", "again") unless RubyVM::YJIT.respond_to?(:enable)
  RubyVM::YJIT.enable # at run time, as Rails does
end
CLOCK = Process::CLOCK_THREAD_CPUTIME_ID

class Engine
  def heavy(n)
    x = 1
    x = (x * 31 + n) & 0xffff while (n -= 1) > 0
    x
  end

  def light(n)
    x = 1
    x = (x * 31 + n) & 0xffff while (n -= 1) > 0
    x
  end

  def run(n, cpu)
    t0 = Process.clock_gettime(CLOCK)
    heavy(3 * n)
    t1 = Process.clock_gettime(CLOCK)
    light(n)
    cpu[:heavy] += t1 - t0
    cpu[:light] += Process.clock_gettime(CLOCK) - t1
  end
end

engine, cpu = Engine.new, Hash.new(0.0)
200.times { engine.run(10, Hash.new(0.0)) } # past the call threshold
Workload.ready
stop = Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0] || 3)
engine.run(100_000 + rand(100_000), cpu) while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
puts JSON.generate(yjit: RubyVM::YJIT.enabled?, share: cpu.transform_values { |s| (s / cpu.values.sum).round(3) })
