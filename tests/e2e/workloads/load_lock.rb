# Threads wait while others load files, by require and by autoload, all at once. Usage: ruby load_lock.rb [SECONDS]
# Right result: each waiter's printed seconds (+-10%) have the state "lock", and are blamed on its own loader's
# Object#slow_setup.
require_relative "lib/workload"
require "tmpdir"

STARTED = Queue.new
def slow_setup; STARTED << true; sleep Workload.seconds; end

Dir.mktmpdir do |folder|
  { plain: "", first: "class First; end", second: "class Second; end" }.each { |name, text| File.write("#{folder}/#{name}.rb", "slow_setup; #{text}") }
  autoload :First, "#{folder}/first.rb"
  autoload :Second, "#{folder}/second.rb"
  Workload.ready
  waiters = { "require" => -> { require "#{folder}/plain.rb" }, "first" => -> { First }, "second" => -> { Second } }.to_h do |kind, action|
    Thread.new { Thread.current.name = "#{kind} loader"; action.call }
    STARTED.pop
    [kind, Thread.new { Thread.current.name = "#{kind} waiter"; start = Workload.now; action.call; Workload.now - start }]
  end
  Workload.report(waited_s: waiters.transform_values(&:value))
end
