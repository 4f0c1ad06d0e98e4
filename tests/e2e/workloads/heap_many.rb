# Retains more pages than the table of samples has room for. The early and the late site each keep their count.
# With an argument, the allocations are spread evenly over that many seconds.
require_relative "lib/workload"

class Many
  def early; Object.new; end
  def late; Object.new; end
end

PAGES = 4500
PAGE = GC::INTERNAL_CONSTANTS[:HEAP_PAGE_OBJ_LIMIT]

def fill(seconds)
  start = Workload.now
  Array.new(PAGES * PAGE) do |made|
    ahead = made % PAGE == 0 ? start + (seconds * made / (PAGES * PAGE)) - Workload.now : 0
    sleep ahead if ahead > 0
    yield
  end
end

many = Many.new
half = Workload.seconds(0) / 2
Workload.ready

$kept = { early: fill(half) { many.early }, late: fill(half) { many.late } }
GC.start
Workload.report(kept: $kept.transform_values(&:size))
