# Work in a finalizer that runs while the VM shuts down. Usage: ruby exit_finalizer.rb [SECONDS]
# Right result: Object#flush_all has the printed CPU seconds (+-15%), and its sleep is on the thread "main".
require_relative "lib/workload"

def flush_all; sleep 0.1; Workload.burn(Workload.seconds); end

KEPT = Object.new
ObjectSpace.define_finalizer(KEPT, proc { Workload.report(cpu_s: flush_all); $stdout.flush })
