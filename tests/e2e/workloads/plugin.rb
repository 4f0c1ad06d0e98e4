# For host.c to run. Usage: plugin.rb [SECONDS]
# Right result: Plugin#work has the printed CPU seconds (+-10%), half on the thread "main" and half on "helper".
require_relative "lib/workload"

class Plugin; def work; Workload.burn(Workload.seconds / 2); end; end

Workload.ready
Workload.report(cpu_s: Plugin.new.work + Thread.new { Thread.current.name = "helper"; Plugin.new.work }.value)
