# Two threads that hand the GVL over every 2 ms and do nothing else. Usage: ruby gvl_short_waits.rb [SECONDS]
# Right result: all the time that they are blocked is GVL wait (+-5%).
require_relative "lib/crew"

# A thread that the other's wake-up preempts would wait for its core, not for the GVL.
system("chrt", "--batch", "--pid", "0", Process.pid.to_s, exception: true)

crew = Workload::Crew.new
%w[ping pong].each do |name|
  crew.add(name) do
    stop = Workload.now + Workload.seconds
    (1..).find { Workload.burn(0.002); Thread.pass; Workload.now > stop }
  end
end
Workload.report(threads: crew.run)
