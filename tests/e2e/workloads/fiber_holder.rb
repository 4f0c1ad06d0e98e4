# A fiber takes a Mutex and is suspended. Its thread then works and sleeps in other code, while a second thread waits
# for that Mutex, and afterwards for a lock of a file. Usage: ruby fiber_holder.rb [SECONDS]
# Right result: the printed "mutex_s" (+-10%) is blamed on Cursor#open, and none of it on Bystander#pass_time. The wait
# for the file, "file_s", is blamed on neither.
require_relative "lib/workload"
require "tempfile"

LOCK = Mutex.new
class Cursor; def open; LOCK.synchronize { Fiber.yield }; end; end
class Bystander; def pass_time(seconds); Workload.burn(seconds / 4); sleep seconds * 3 / 4; end; end
def timed; start = Workload.now; yield; Workload.now - start; end

file = Tempfile.new.tap { |own| own.flock(File::LOCK_EX) }
Workload.ready
cursor = Fiber.new { Cursor.new.open }.tap(&:resume)
waiter = Thread.new do
  Thread.current.name = "waiter"
  { mutex_s: timed { LOCK.synchronize { nil } }, file_s: timed { File.open(file.path).flock(File::LOCK_EX) } }
end
sleep 0.01 until waiter.stop?
Bystander.new.pass_time(Workload.seconds)
cursor.resume
sleep Workload.seconds / 2
file.flock(File::LOCK_UN)
Workload.report(waiter.value)
