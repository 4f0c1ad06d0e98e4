# Classes that run before they get their names. Usage: ruby named_later.rb [SECONDS]
# Right result: under Phase.named each method has the printed name; under Phase.anonymous none has a temporary one.
require_relative "lib/workload"

module Phase
  def self.anonymous; yield; end
  def self.named; yield; end
end

module ActiveJob
  module Execution
    def perform_now; Workload.burn(0.005); end
  end
end

outer = Module.new
classes = {
  Invoice: Class.new { def total; Workload.burn(0.005); end; def self.open; Workload.burn(0.005); end },
  Mixin: Module.new { def mixed; { a: 1 }.each_key { Workload.burn(0.005) }; end },
  Point: Struct.new(:x) { def norm; Workload.burn(0.005); end },
  Outer: outer,
  LateJob: Class.new { include ActiveJob::Execution },
  Temporary: Class.new { define_method(:made) { Workload.burn(0.005) } },
  Value: (defined?(Data.define) ? Data.define(:x) : Class.new).tap { |value| value.class_eval { def size; Workload.burn(0.005); end } }
}
outer.const_set(:Inner, Class.new { def nested; Workload.burn(0.005); end })
classes[:Temporary].set_temporary_name("Made::by_hand") if Module.method_defined?(:set_temporary_name)
calls = [
  classes[:Invoice].new.method(:total), classes[:Invoice].method(:open), Object.new.extend(classes[:Mixin]).method(:mixed),
  classes[:Point].new.method(:norm), outer::Inner.new.method(:nested), classes[:LateJob].new.method(:perform_now),
  classes[:Temporary].new.method(:made), classes[:Value].allocate.method(:size)
]
# Its frame stays on the stack, at the same call, from before it has a name until after.
runner = Class.new { def run; yield; end }

4.times { GC.start } # so that no collection makes rbperf read them again
GC.disable
Workload.ready
runner.new.run do
  deadline = Workload.now + Workload.seconds / 4
  Phase.anonymous { calls.each(&:call) while Workload.now < deadline }
  classes.merge(Runner: runner).each { |name, made| Object.const_set(name, made) }
  Outer::Inner.name # Ruby 2.6 works it out only now
  sleep 0.03
  deadline = Workload.now + Workload.seconds * 3 / 4
  Phase.named { calls.each(&:call) while Workload.now < deadline }
end
Workload.report(names: ["Invoice#total", "Invoice.open", "block in Mixin#mixed", "Point#norm", "Outer::Inner#nested",
                        "ActiveJob::Execution#perform_now", "Temporary#made", "Value#size"])
