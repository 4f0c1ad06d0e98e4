# One thread uses SECONDS of CPU in Busy#work. Usage: ruby busy.rb [SECONDS]
require_relative "lib/crew"

class Busy
  def work(seconds)
    Workload.burn(seconds)
  end
end

crew = Workload::Crew.new
crew.add("busy") { Busy.new.work(Workload.seconds) }
Workload.report(threads: crew.run, uid: Process.uid, gid: Process.gid)
