# Threads that spend their time in different ways. Usage: ruby mixed_threads.rb [SECONDS]
# Right result: each thread's wall time is the length of the recording (+-1%) and its CPU time is
# the printed one (+-2%). Mixed.read_request, which blocks after each burst, has next to no CPU.
require_relative "lib/crew"
require "zlib"

module Mixed
  def self.repeat
    stop = Workload.now + Workload.seconds
    yield while Workload.now < stop
  end

  def self.descend(depth); depth.zero? ? Workload.burn(0.001) : descend(depth - 1); end
  def self.burst; Workload.burn(Workload.about(0.002)); end
  def self.read_request; IO.select(nil, nil, nil, 0.002); end
end

text = Random.new(1).bytes(50_000).unpack1("H*")
crew = Workload::Crew.new
crew.add("steady") { Mixed.repeat { Mixed.descend(rand(200)); Thread.pass } }
crew.add("bursty") { Mixed.repeat { Mixed.burst; Mixed.read_request } }
crew.add("without-gvl") { Mixed.repeat { Zlib::Deflate.deflate(text); sleep 0.005 } }
crew.add("restless") { Mixed.repeat { sleep 0.0002 } }
crew.add("asleep") { nil }
Workload.report(threads: crew.run)
