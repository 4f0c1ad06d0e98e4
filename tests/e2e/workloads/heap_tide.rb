# Keeps some objects until they are old, and at the next line of input lets them go.
# Right result: over the whole time, no class has gained.
require_relative "lib/workload"

class Item; end

Workload.ready
$kept = Array.new(50_000) { Item.new }
4.times { GC.start }
$stdin.gets
$kept.clear
GC.start
Workload.report({})
