# Kernel#sleep, wrapped as RubyGems wraps Kernel#require. Usage: ruby wrapped_sleep.rb [SECONDS]
# Right result: the wrapper and the C method are both Kernel#sleep, as in Ruby's backtraces, and the state is sleep.
require_relative "lib/gate"

module Kernel
  alias plain_sleep sleep
  def sleep(seconds); plain_sleep(seconds); end
end

sleep Workload.seconds
