# Three readers wait for a writer, in a read-write lock built on a ConditionVariable. Usage: ruby interlock.rb [SECONDS]
# Right result: the printed "wait_s" (+-10%) is the finding of a lock in Catalog#lookup. The thread "spare", which waits
# on a ConditionVariable for work that never comes, is idle.
require_relative "lib/workload"

class ReadWriteLock
  def initialize; @mutex, @changed, @readers, @writing = Mutex.new, ConditionVariable.new, 0, false; end
  def acquire_read_lock; @mutex.synchronize { @changed.wait(@mutex) while @writing; @readers += 1 }; end
  def release_read_lock; @mutex.synchronize { @readers -= 1; @changed.broadcast }; end
  def acquire_write_lock; @mutex.synchronize { @writing = true; @changed.wait(@mutex) while @readers > 0 }; end
  def release_write_lock; @mutex.synchronize { @writing = false; @changed.broadcast }; end
end

class Catalog
  LOCK, WAITS = ReadWriteLock.new, []
  def reload; LOCK.acquire_write_lock; sleep 0.2; LOCK.release_write_lock; end
  def lookup; start = Workload.now; LOCK.acquire_read_lock; WAITS << (Workload.now - start); Workload.burn(0.0002); LOCK.release_read_lock; end
end

Thread.new { Thread.current.name = "spare"; mutex = Mutex.new; mutex.synchronize { ConditionVariable.new.wait(mutex) } }
sleep 0.01
Workload.ready
stop = Workload.now + Workload.seconds
threads = Array.new(3) { |n| Thread.new { Thread.current.name = "reader-#{n}"; (Catalog.new.lookup; sleep 0.005) while Workload.now < stop } }
threads << Thread.new { (sleep 0.05; Catalog.new.reload) while Workload.now < stop }
threads.each(&:join)
Workload.report(wait_s: Catalog::WAITS.sum)
