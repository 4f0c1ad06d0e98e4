# Thousands of short threads, four at a time, which name themselves. Usage: ruby thread_churn.rb [COUNT]
# Right result: the profile does not grow with their number, and each has the name "request".
require_relative "lib/workload"

def serve; Thread.current.name = "request"; i = 0; i += 1 while i < 2000; sleep 0.0002; end

Workload.ready
(Integer(ARGV[0] || 4000) / 4).times { Array.new(4) { Thread.new { serve } }.each(&:join) }
Workload.report({})
