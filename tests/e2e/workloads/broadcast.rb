# Wakes 500 threads at once, and keeps the GVL for a while. Usage: ruby broadcast.rb
# Right result: each of them waits for the GVL for at least the printed seconds.
require_relative "lib/workload"

start, never, woken = Queue.new, Queue.new, 0
500.times { |n| Thread.new { Thread.current.name = "waiter-#{n}"; start.pop; woken += 1; never.pop } }
sleep 0.01 until start.num_waiting == 500
Workload.ready
sleep 0.2
start.close
closed = kept = Workload.now
kept = Workload.now while kept < closed + 0.03 && woken.zero?
sleep 0.01 until woken == 500
Workload.report(kept_s: [kept - closed, 0.03].min)
