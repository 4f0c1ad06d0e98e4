# A thread for each tracer, with two fibers that take turns. Every fiber has a
# trace of its own, in which two spans alternate every 5 ms at 3:1. Half of the ids are over 62 bits.
# Right result: each span's share of its trace's CPU within 5 points, and no sample with another's ids.
require_relative "lib/crew"
require_relative "lib/tracers"

class Request
  attr_reader :truth

  def initialize(tracer, number)
    base = (number.even? ? 0xf123_4567_89ab_0000 : 0x1234_0000) + (number << 8)
    @tracer, @name, @trace, @root, @heavy, @light = tracer, "Shop#action_#{number}", (number << 120) + base, base + 1, base + 2, base + 3
    @cpu = Hash.new(0.0)
    singleton_class.class_eval("def serve_#{number}; serve; end", __FILE__, __LINE__)
    @fiber = Fiber.new { loop { send("serve_#{number}") } }
    @truth = { frame: "serve_#{number}", endpoint: @name, trace_id: format("%032x", @trace), root: format("%016x", @root),
               heavy: format("%016x", @heavy), light: format("%016x", @light), cpu_s: @cpu }
  end

  def resume; @fiber.resume; end

  # The root span is still open while the other fiber runs.
  def serve
    @tracer.span(@root, @trace, "GET") do
      @tracer.rename(@name)
      @tracer.span(@heavy, @trace, "query", type: nil) { @cpu[:heavy] += heavy }
      Fiber.yield
      @tracer.span(@light, @trace, "render", type: nil) { @cpu[:light] += light }
      Array.new(3000) { Object.new }
    end
  end

  def heavy; work(Workload.about(0.0075)); end
  def light; work(Workload.about(0.0025)); end

  # A hypervisor can pause the machine without saying so. The CPU clock then jumps, though no code ran and no tick came.
  def work(seconds); [Workload.burn(seconds), seconds + 0.001].min; end
end

$with_generic_ivars = Array.new(1000) { [].tap { |array| array.instance_variable_set(:@generic, 1) } }
# As in a server that has run for a while, each tracer is in use before the recording, unless ARGV has "fresh".
warm = Workload::GATED && !ARGV.include?("fresh")
Tracers::ALL.each_value { |tracer| Thread.new { tracer.span(1, 1, "Idle") { sleep } } } if warm
crew = Workload::Crew.new
Tracers::ALL.each_with_index do |(name, tracer), index|
  crew.add(name) do
    30.times { |number| Thread.current[:"other_#{number}"] = number }
    sleep 0.2 if warm # for rbperf to find those tracers
    requests = Array.new(2) { |fiber| Request.new(tracer, 2 * index + fiber) }
    requests.each(&:resume) while Workload.cpu < Workload.seconds
    requests.map(&:truth)
  end
end
Workload.report(threads: crew.run)
