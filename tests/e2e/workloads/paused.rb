# Two busy threads and a sleeper, in a process that a child stops for half of the run.
# Usage: ruby paused.rb [SECONDS] [FILE FREEZE THAW], to write those words to a cgroup's file in place of signals.
# Right result: each thread has the printed "stopped_s" (+-10%) in the state "stopped". One of "left" and "right" waits
# for the GVL only while the process runs, so their "gvl_wait" comes to "running_s" (+-20%).
require_relative "lib/workload"

seconds, (file, *words) = Workload.seconds, ARGV.drop(1)
switch = ->(step) { file ? File.write(file, words[step]) : Process.kill(%i[STOP CONT][step], Process.ppid) }
orders, results = IO.pipe, IO.pipe
child = fork do
  orders[0].gets
  sleep seconds / 4
  begin
    switch.call(0)
    start = Workload.now
    sleep seconds / 2
    results[1].puts Workload.now - start
  ensure
    switch.call(1)
  end
end
File.write("#{File.dirname(file)}/cgroup.procs", Process.pid) if file
Thread.new { Thread.current.name = "sleeper"; sleep }
Workload.ready
orders[1].puts
start, running = Workload.now, true
threads = %w[left right].map { |name| Thread.new { Thread.current.name = name; Workload.burn(0.001) while running } }
stopped = Float(results[0].gets)
sleep seconds / 4
running = false
threads.each(&:join)
elapsed = Workload.now - start
Process.wait(child)
Workload.report(stopped_s: stopped, running_s: elapsed - stopped)
