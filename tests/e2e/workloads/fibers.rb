# Two fibers and an enumerator take turns on one thread. Usage: ruby fibers.rb [SECONDS]
# Right result: Turn.first, .second, .produce and .drive have their printed shares (+-5 points),
# each on the stack of its own fiber only.
require_relative "lib/gate"
CPU = Hash.new(0.0)

module Turn
  def self.first; CPU[:first] += Workload.burn(Workload.about(0.004)); end
  def self.second; CPU[:second] += Workload.burn(Workload.about(0.003)); end
  def self.produce; CPU[:produce] += Workload.burn(Workload.about(0.002)); end
  def self.drive; CPU[:drive] += Workload.burn(Workload.about(0.001)); end

  def self.first_fiber; Fiber.new { loop { first; Fiber.yield } }; end
  def self.second_fiber; Fiber.new { second }; end
  def self.enumerator; Enumerator.new { |out| loop { out << produce } }; end
end

lasting, enumerator = Turn.first_fiber, Turn.enumerator
stop = Workload.now + Workload.seconds
while Workload.now < stop
  lasting.resume
  Turn.second_fiber.resume # a new fiber each time, on a recycled stack
  enumerator.next
  Turn.drive
end
Workload.report(share: CPU.transform_values { |seconds| seconds / CPU.values.sum })
