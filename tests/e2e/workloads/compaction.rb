# Methods and classes run, are moved by GC.compact, and run again. Usage: ruby compaction.rb [SECONDS]
# Right result: under Object#phase_red only RedN#red_N (red_N.rb), likewise for blue, with one N
# throughout a frame; the phases have their printed shares (+-5 points); under 5% is unknown.
require_relative "lib/gate"
Workload.cannot_run("needs GC.compact") unless GC.respond_to?(:compact)
CPU = Hash.new(0.0)

# Made after much garbage, the new objects lie where compaction takes objects from.
def build(colour, n)
  garbage = Array.new(20_000) { Object.new }
  name = "#{colour}_#{n}"
  eval("class #{colour.capitalize}#{n}; def #{name}; Workload.burn(0.01); end; new; end", TOPLEVEL_BINDING, "#{name}.rb")
    .tap { garbage.clear }
end

def phase_red(object, n); CPU[:red] += object.__send__("red_#{n}"); end
def phase_blue(object, n); CPU[:blue] += object.__send__("blue_#{n}"); end

pairs = []
moved = 0
stop = Workload.now + Workload.seconds
while Workload.now < stop
  pairs << [build("red", pairs.size), build("blue", pairs.size), pairs.size]
  pairs.last(3).each { |red, blue, n| phase_red(red, n); phase_blue(blue, n) }
  counts = GC.compact
  moved += counts.is_a?(Hash) ? counts[:moved].values.sum : 1 # 2.7 may not say
end
Workload.report(moved: moved, share: CPU.transform_values { |seconds| seconds / CPU.values.sum })
