# Counts what a profiler does to its target. Usage: ruby no_eintr.rb [SECONDS]
# One thread burns CPU; another blocks in libc's epoll_wait, called directly so that Ruby cannot
# retry it. epoll_wait fails with EINTR after a signal and also after a ptrace or SIGSTOP pause.
# Right result: "eintr" is 0, "signals" is {} and the exit status is 0, as with no profiler.
# Fiddle ships with Ruby (as a bundled gem from 4.0).
require_relative "lib/workload"
require "fiddle"
INT = Fiddle::TYPE_INT
CREATE = Fiddle::Function.new(Fiddle::Handle::DEFAULT["epoll_create1"], [INT], INT)
WAIT = Fiddle::Function.new(Fiddle::Handle::DEFAULT["epoll_wait"], [INT, Fiddle::TYPE_VOIDP, INT, INT], INT)
Workload.ready
STOP = Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0] || 3)
def running?; Process.clock_gettime(Process::CLOCK_MONOTONIC) < STOP; end

signals = Hash.new(0)
%w[PROF ALRM USR1 USR2 URG IO CONT TRAP].each { |name| trap(name) { signals[name] += 1 } }

def burn
  while running?
    i = 100_000
    i -= 1 while i > 0
    Thread.pass # so that the waiter is nearly always inside the system call
  end
end

def wait_in_libc
  fd, event, calls, eintr = CREATE.call(0), Fiddle::Pointer.malloc(64), 0, 0
  abort "epoll_create1 failed" if fd < 0
  while running?
    calls += 1
    next if WAIT.call(fd, event, 1, 50) >= 0
    abort "epoll_wait: errno #{Fiddle.last_error}" unless Fiddle.last_error == Errno::EINTR::Errno
    eintr += 1
  end
  [calls, eintr]
end

waiter = Thread.new { Thread.current.name = "waiter"; wait_in_libc }
burn
calls, eintr = waiter.value
puts JSON.generate(calls: calls, eintr: eintr, signals: signals)
exit(eintr.zero? && signals.empty?)
