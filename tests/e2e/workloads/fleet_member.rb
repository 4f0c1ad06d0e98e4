# A server that works, forks a worker, and perhaps has it exec. Usage: ruby fleet_member.rb NAME [gated|exec|worker]
# Each process prints its name and its CPU time since it became Ruby, which CPU_BASE_NS tells, or since the gate.
# Right result: each has that CPU time (+-2%), and the identity that its environment and cgroup give it.
name, mode = ARGV
def cpu_ns; Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :nanosecond); end

def work(name)
  Thread.current.name = name
  stop = cpu_ns + 100_000_000
  nil while cpu_ns < stop
  sleep 0.03
end

def leave(name, base_ns)
  $stdout.syswrite("member #{name} #{cpu_ns - base_ns}\n")
  exit!(0)
end

base_ns = Integer(ENV.fetch("CPU_BASE_NS"))
if mode == "gated"
  $0 = "#{name}: a title that is longer than the command line, as Puma's is #{"." * 200}"
  $stderr.puts "ready #{Process.pid}"
  base_ns = cpu_ns
  $stdin.gets
end
work(name)
leave(name, 0) if mode == "worker"

Thread.current.name = "parent"
Process.wait(fork do
  if mode == "exec"
    work("before-exec") # a fork that only starts a program is left out, but its time stays on the process's clock
    exec({ "DD_VERSION" => "after-exec" }, File.readlink("/proc/self/exe"), "--disable-gems", __FILE__, "#{name}-worker", "worker")
  end
  work("#{name}-worker")
  leave("#{name}-worker", 0)
end)
leave(name, base_ns)
