# Works on CPU 1 after it is plugged in, on CPU 0 while it is out, and on CPU 1 again. Usage: ruby cpu_hotplug.rb [SECONDS]
# Right result: time adds up, and each of Hotplug.plugged, .unplugged and .back has a third of their ticks at 199 Hz (+-3 points).
require_relative "lib/crew"
Workload.needs_guest("unplugs a CPU")

module Hotplug
  TICK = 1.0 / 199

  def self.plugged; work; end
  def self.unplugged; work; end
  def self.back; work; end

  # When a busy host holds up the emulated CPU, the guest counts that as CPU time, but gets only one tick for it.
  def self.work
    worked = 0
    last = Workload.cpu
    while worked < Workload.seconds
      i = 1000
      i -= 1 while i > 0
      now = Workload.cpu
      worked += [now - last, TICK].min
      last = now
    end
    worked
  end

  def self.unplug; File.write("/sys/devices/system/cpu/cpu1/online", "0"); end

  def self.plug_and_move_there
    File.write("/sys/devices/system/cpu/cpu1/online", "1")
    sleep 3 # rbperf notices within two seconds
    system("taskset", "-cp", "1", Workload.tid.to_s, out: File::NULL, exception: true)
  end
end

Hotplug.unplug
crew = Workload::Crew.new
crew.add("worker") do
  Hotplug.plug_and_move_there
  seconds = { plugged: Hotplug.plugged }
  Hotplug.unplug
  seconds[:unplugged] = Hotplug.unplugged
  Hotplug.plug_and_move_there
  seconds.merge(back: Hotplug.back)
end
Workload.report(threads: crew.run)
