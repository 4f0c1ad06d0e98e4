# A parent with a child forked before rbperf attaches and one forked after.
# Usage: ruby family.rb [SECONDS]
require_relative "lib/workload"

module Family
  def self.parent; Workload.burn(Workload.seconds); end
  def self.elder; Workload.burn(Workload.seconds); end
  def self.younger; Workload.burn(Workload.seconds); end
end

reader, writer = IO.pipe
elder = fork { reader.read(1); Family.elder }
Workload.ready
writer.write("!")
younger = fork { Family.younger }
Family.parent
Process.waitall
Workload.report(elder: elder, younger: younger)
