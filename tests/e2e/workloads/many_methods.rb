# 100,000 methods, each called in turn. Usage: ruby many_methods.rb [SECONDS]
# Right result: method N is UnitK#mN on line N % 100 + 1 of unit_K.rb, where K is N / 100, and its
# caller is Lane.laneJ, where J is N % 7.
require_relative "lib/workload"

module Lane
  7.times { |j| module_eval("def self.lane#{j}(unit, name); unit.__send__(name); end", __FILE__, __LINE__) }
end

calls = Array.new(1000) do |k|
  numbers = (k * 100...(k + 1) * 100)
  methods = numbers.map { |n| "def m#{n}; i = 1000; i -= 1 while i > 0; end" }
  unit = eval("class Unit#{k}; #{methods.join("\n")}; new; end", TOPLEVEL_BINDING, "unit_#{k}.rb")
  numbers.map { |n| [:"lane#{n % 7}", unit, :"m#{n}"] }
end.flatten(1)

Workload.ready
start = Workload.cpu
calls.shuffle!.each { |call| Lane.__send__(*call) } while Workload.cpu - start < Workload.seconds
Workload.report(methods: calls.size)
