# A new thread for each request; each lives for about a millisecond. Usage: ruby thread_per_request.rb [SECONDS]
# Right result: at the default rate, Object#handle has its printed CPU seconds (+-25%). All the short threads have the
# printed name.
require_relative "lib/workload"

def handle; i = 0; i += 1 while i < 80_000; end

Workload.ready
seconds, stop = 0, Workload.now + Workload.seconds
Thread.new { start = Workload.cpu; handle; seconds += Workload.cpu - start }.join while Workload.now < stop; name = "#{__FILE__}:#{__LINE__}"
Workload.report(cpu_s: seconds, name: name)
