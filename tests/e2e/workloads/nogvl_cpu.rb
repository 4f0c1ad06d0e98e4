# CPU burnt without the GVL beside a thread that holds it. Usage: ruby nogvl_cpu.rb [SECONDS]
# Right result: thread "packer" has its CPU in Packer#pack -> Zlib::Deflate.deflate and thread
# "counter" in Counter#count, each within 10% of the printed CPU seconds (up to SECONDS each, given
# two free cores). Neither thread shows the other's stack; the main thread has next to no CPU.
require_relative "lib/workload"
require "zlib"
DATA_IN = Random.new(1).bytes(2_000_000).unpack1("H*")
Workload.ready
STOP = Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0] || 3)
def running?; Process.clock_gettime(Process::CLOCK_MONOTONIC) < STOP; end

class Packer
  def pack
    Zlib::Deflate.deflate(DATA_IN, 9) while running?
  end
end

class Counter
  def count
    while running?
      i = 100_000
      i -= 1 while i > 0
      Thread.pass # Zlib takes the GVL back briefly to grow its buffer
    end
  end
end

def cpu; Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID).round(3); end
packer = Thread.new { Thread.current.name = "packer"; Packer.new.pack; cpu }
counter = Thread.new { Thread.current.name = "counter"; Counter.new.count; cpu }
puts JSON.generate(cpu_s: { packer: packer.value, counter: counter.value })
