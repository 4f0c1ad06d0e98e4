# One short-lived thread at a time; each does nothing but sleep. Usage: ruby first_sleep.rb [SECONDS]
# Right result: the printed seconds (+-10%) have the state "sleep". Nobody holds the GVL, so there is no GVL finding.
require_relative "lib/workload"

Workload.ready
slept, stop = 0, Workload.now + Workload.seconds
Thread.new { start = Workload.now; sleep 0.1; slept += Workload.now - start }.join while Workload.now < stop
Workload.report(slept_s: slept)
