# SIGURG starts stackprof at $STACKPROF_HZ in this process or a fork of it, and the next one stops it.
# Wall mode, because the CPU timer fires no faster than the kernel's own tick.
require "stackprof"

trap("URG") do
  if StackProf.running?
    StackProf.stop
    $stderr.write("stackprof stopped with #{StackProf.results[:samples]} samples\n")
  else
    StackProf.start(mode: :wall, raw: true, interval: 1_000_000 / Integer(ENV.fetch("STACKPROF_HZ")))
    $stderr.write("stackprof started\n")
  end
end
