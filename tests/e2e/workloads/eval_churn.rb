# Methods are made by eval, run, dropped and collected without pause, so their addresses get reused.
# Usage: ruby eval_churn.rb [SECONDS]
# Right result: no name in the wrong phase. Under Object#phase_red there is only red_N (red_N.rb),
# under Object#phase_blue only blue_N (blue_N.rb), with the same N in name and file, and even N for
# red, odd for blue. The two have equal time (+-5 points). No single N has over 5% of the samples.
# Under 5% are unresolved; an unresolved frame is a lesser fault than a wrong name.
require_relative "lib/gate"

def build(name)
  Class.new.tap { |c| c.class_eval(<<~RUBY, "#{name}.rb", 1) }.new
    def #{name}
      i = #{400_000 + rand(400_000)}
      i -= 1 while i > 0
    end
  RUBY
end

def phase_red(n)
  build("red_#{n}").__send__("red_#{n}")
end

def phase_blue(n)
  build("blue_#{n}").__send__("blue_#{n}")
end

n = 0
stop = Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0] || 3)
while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
  n.even? ? phase_red(n) : phase_blue(n)
  n += 1
  GC.start if n % 3 == 0 # an odd period, so that each colour inherits the other's slots
end
puts JSON.generate(methods_made: n, gc_runs: GC.count)
