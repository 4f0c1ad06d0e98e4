# What workloads share: clocks, and the handshake with the test. Runs on Ruby 2.6 and later.
require "json"

module Workload
  GATED = !ENV.delete("WORKLOAD_GATE").nil?

  module_function

  def now; Process.clock_gettime(Process::CLOCK_MONOTONIC); end
  def wall_clock; Process.clock_gettime(Process::CLOCK_REALTIME); end
  def cpu; Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID); end
  def tid; Integer(File.basename(File.readlink("/proc/thread-self"))); end
  def seconds(default = 3); Float(ARGV[0] || default); end
  def report(truth); puts JSON.generate(truth.merge(pid: Process.pid)); end

  # Set-up is over. Under a test, waits for rbperf to attach, and at exit waits for it to stop.
  def ready
    return unless GATED

    JSON.generate(seconds: [0.5]) # its first call can take 10 ms in page faults, which no truth accounts for
    pid = Process.pid
    at_exit { hold if Process.pid == pid }
    $stderr.puts "ready #{pid}"
    $stdin.gets
  end

  def hold
    $stdout.flush
    $stderr.puts "done"
    $stdin.read
  end

  # The same handshake for a job runner, which owns the main thread. The block is given how many rounds of jobs to run.
  def drive_jobs(warm_up:, measured:)
    Thread.new do
      Thread.current.abort_on_exception = true
      yield warm_up
      warn "ready #{Process.pid}"
      $stdin.gets
      yield measured
      warn "done"
    end
  end

  def cannot_run(reason)
    $stderr.puts reason
    exit 77
  end

  # Uses this much CPU time without allocating, and returns how much it was in fact.
  def burn(seconds)
    start = cpu
    while (used = cpu - start) < seconds
      i = 10_000
      i -= 1 while i > 0
    end
    used
  end

  def needs_guest(because)
    cannot_run("needs the test guest, because it #{because}") unless File.read("/proc/cmdline").include?("rbperf_test_guest")
  end

  # Between half and one and a half times the value, so that no sampling rate locks on to a loop.
  def about(value); value * (0.5 + rand); end

  # The caller's callers, root first, as E2E::Backtrace expects them.
  def callers
    caller_locations(2).reverse.map { |location| [location.label, location.path, location.lineno] }
  end
end
