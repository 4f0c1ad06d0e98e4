# A loop paced by the clock: each period is 30% Frame#update and 70% Frame#draw.
# Usage: ruby lockstep.rb [SECONDS] [PERIODS_A_SECOND]
# Right result: both have their printed share of CPU (+-8 points), at any sampling rate.
require_relative "lib/workload"

class Frame
  def update(till); nil while Workload.now < till; end
  def draw(till); nil while Workload.now < till; end
end

period, frame, cpu = 1 / Float(ARGV[1] || 99), Frame.new, Hash.new(0.0)
Workload.ready
start = Workload.now
(Workload.seconds / period).round.times do |round|
  { update: 0.3, draw: 1 }.each do |method, part|
    before = Workload.cpu
    frame.send(method, start + ((round + part) * period))
    cpu["Frame##{method}"] += Workload.cpu - before
  end
end
Workload.report(share: cpu.transform_values { |seconds| seconds / cpu.values.sum })
