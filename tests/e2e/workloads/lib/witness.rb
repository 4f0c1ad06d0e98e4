require_relative "workload"

# Runs a block under a frame that names its endpoint, so that each sample has the truth in its stack. Adds the block's
# times to witness.jsonl, which all of a server's processes share.
module Witness
  LOG = File.expand_path("witness.jsonl")

  def self.endpoint(name, &block)
    measure(name) { under(name, &block) }
  end

  def self.under(name, &block)
    frame = "in_#{name.unpack1("H*")}"
    singleton_class.class_eval("def #{frame}; yield; end", __FILE__, __LINE__) unless respond_to?(frame)
    __send__(frame, &block)
  end

  def self.measure(name)
    # The wall clock's readings are the inner ones: on a busy machine a thread is often preempted at its CPU clock's.
    cpu, wall = Workload.cpu, Workload.now
    yield
  ensure
    times = { name: name, wall_s: Workload.now - wall, cpu_s: Workload.cpu - cpu }
    File.write(LOG, "#{JSON.generate(times)}\n", mode: "a")
  end
end
