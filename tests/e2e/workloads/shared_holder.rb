# Two threads run one method and hold the GVL in turn; a third waits for both. Usage: ruby shared_holder.rb [SECONDS]
# Right result: the GVL finding gives Report#render to both, each with its printed share (+-15 points).
require_relative "lib/workload"

class Report; def render(stop); (i = 100_000; i -= 1 while i > 0) while Workload.now < stop; end; end

Workload.ready
stop = Workload.now + Workload.seconds
holders = %w[export-a export-b].to_h do |name|
  [name, Thread.new { Thread.current.name = name; start = Workload.cpu; Report.new.render(stop); Workload.cpu - start }]
end
Thread.new { Thread.current.name = "heartbeat"; sleep 0.001 while Workload.now < stop }.join
cpu = holders.transform_values(&:value)
Workload.report(share: cpu.transform_values { |seconds| seconds / cpu.values.sum })
