# Two Ractors that each keep one object in eleven.
# Right: Kept has the printed count of alloc_objects and of inuse_objects, within 10%.
require_relative "lib/workload"

Warning[:experimental] = false

class Kept; end
class Junk; end

def work(kept)
  700.times do
    400.times { kept << Kept.new }
    4000.times { Junk.new }
    sleep 0.002
  end
  kept
end

Workload.ready
ractors = Array.new(2) { Ractor.new { work([]) } }
$kept = ractors.map { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
GC.start
sleep 0.2
Workload.report(kept: $kept.sum(&:size))
