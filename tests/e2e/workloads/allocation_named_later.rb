# A class that has objects before it has a name.
# Right: they go by its parent's name under Phase.anonymous, and by its own under Phase.named.
require_relative "lib/workload"

class Base; end

module Phase
  def self.anonymous(made); 500_000.times { made.allocate }; end
  def self.named(made); 500_000.times { made.allocate }; end
end

made = Class.new(Base)
4.times { GC.start }
GC.disable # so that no collection makes rbperf read the name again
Workload.ready
Phase.anonymous(made)
sleep 0.5
Object.const_set(:Invoice, made)
Phase.named(made)
Workload.report({})
