# The GVL is held by a thread that is not running Ruby: it is collecting garbage, or it is asleep
# in a C call. Usage: ruby gvl_holders.rb [SECONDS]  (Ruby 3.0+)
# Right result: the victim's GVL wait is blamed on Holder.collect and Holder.doze for their printed times.
require_relative "lib/crew"
require "fiddle"

module Holder
  USLEEP = Fiddle::Function.new(Fiddle::Handle::DEFAULT["usleep"], [Fiddle::TYPE_INT], Fiddle::TYPE_INT, need_gvl: true)
  def self.collect; GC.start; end
  def self.doze; USLEEP.call(40_000); end
end

live = Array.new(1_000_000) { Object.new }
held = Hash.new(0.0)
finished = false
crew = Workload::Crew.new
crew.add("victim") { Thread.pass until finished }
crew.add("holder") do
  stop = Workload.now + Workload.seconds
  while Workload.now < stop
    %i[collect doze].each do |method|
      Thread.pass # starts a new time slice, so that the GVL is not taken away inside the method
      start = Workload.now
      Holder.__send__(method)
      held[method] += Workload.now - start
    end
  end
  finished = true
end
Workload.report(threads: crew.run, held_s: held, live: live.size)
