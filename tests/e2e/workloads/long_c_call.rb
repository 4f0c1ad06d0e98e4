# One C call that never lets Ruby check for interrupts, then as much time in Ruby.
# Usage: ruby long_c_call.rb
# Right result: Array#sort! has all of its printed CPU time; none slips to the code after it.
require_relative "lib/workload"

class Sorter
  def sort(numbers)
    start = Workload.cpu
    numbers.sort!
    Workload.cpu - start
  end
end

random = Random.new(1)
numbers = Array.new(4_000_000) { random.rand(1 << 40) }
Workload.ready
sort = Sorter.new.sort(numbers)
Workload.report(sort_s: sort, after_s: Workload.burn(0.2))
