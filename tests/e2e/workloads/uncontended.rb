# One thread that computes, sleeps and does I/O, with nobody to compete for the GVL.
# Usage: ruby uncontended.rb [SECONDS]
# Right result: under 1% of its wall time is GVL wait.
require_relative "lib/crew"

reader, writer = IO.pipe
crew = Workload::Crew.new
crew.add("alone") do
  stop = Workload.now + Workload.seconds
  while Workload.now < stop
    Workload.burn(0.002)
    sleep 0.001
    writer.write("x")
    reader.read(1)
    IO.select([reader], nil, nil, 0.001)
    Thread.pass
  end
end
Workload.report(threads: crew.run)
