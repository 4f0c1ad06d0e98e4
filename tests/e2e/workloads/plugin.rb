# For host.c to run. Usage: plugin.rb [SECONDS]
# Right result: on each of the threads "main" and "helper", Plugin#work has the printed CPU seconds (+-10%).
require_relative "lib/workload"

class Plugin; def work; Workload.burn(Workload.seconds / 2); end; end

Workload.ready
Workload.report(cpu_s: { main: Plugin.new.work, helper: Thread.new { Thread.current.name = "helper"; Plugin.new.work }.value })
