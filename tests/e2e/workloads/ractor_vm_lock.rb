# Two Ractors allocate and collect, so each waits for the VM lock and at the other's barrier. They do no I/O.
# Usage: ruby ractor_vm_lock.rb [SECONDS]
# Right result: the printed "blocked_s" (+-20%), their time neither on a CPU nor waiting for one, has the state "lock".
# That figure also has the time that a hypervisor stole from them, which is at most the whole machine's "stolen_s".
require "etc"
require_relative "lib/workload"

Warning[:experimental] = false
def scheduled; Dir["/proc/self/task/*/schedstat"].sum { |path| File.read(path).split.first(2).sum(&:to_i) } / 1e9; end
def stolen; File.foreach("/proc/stat").first.split[8].to_f / Etc.sysconf(Etc::SC_CLK_TCK); end

module Churn
  def self.run(stop); (20_000.times { |i| [i, "item #{i}"] }; GC.start) while Workload.now < stop; end
end

KEPT = Array.new(300_000) { [] } # makes each collection long
Workload.ready
before, stolen_before, stop = scheduled, stolen, Workload.now + Workload.seconds
ractors = Array.new(2) { Ractor.new(stop) { |time| start = Workload.now; Churn.run(time); Workload.now - start } }
wall = ractors.sum { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
Workload.report(blocked_s: wall - (scheduled - before), stolen_s: stolen - stolen_before)
