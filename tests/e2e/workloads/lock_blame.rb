# A Mutex and a Monitor are each held across a sleep in Owner#long and Owner#short, 3:1, while
# another thread waits. Usage: ruby lock_blame.rb [SECONDS]
# Right result: lock_blame has the printed shares (+-5 points) and the printed total (+-5%).
require_relative "lib/crew"
require "monitor"

class Owner
  def long; sleep 0.09; end
  def short; sleep 0.03; end
end

crew = Workload::Crew.new
{ "mutex" => Mutex.new, "monitor" => Monitor.new }.each do |kind, lock|
  taken, asked = Queue.new, Queue.new
  crew.add("#{kind}-owner") do
    waited = Hash.new(0.0)
    %i[long short].cycle((Workload.seconds / 0.12).ceil) do |method|
      released = lock.synchronize { taken << true; Owner.new.__send__(method); Workload.now }
      waited[method] += [released - asked.pop, 0].max
    end
    taken.close
    waited
  end
  crew.add("#{kind}-victim") do
    asked << Workload.now.tap { lock.synchronize { nil } } while taken.pop
  end
end
Workload.report(threads: crew.run)
