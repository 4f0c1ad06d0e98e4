# frozen_string_literal: true

module E2E
  # The ways a test starts workloads and rbperf. Whatever is still running is killed afterwards.
  module Processes
    # Many samples in little time. Flags given later override these.
    FAST = %w[-F 1999 --overhead 100].freeze
    DEFAULTS = %w[-F 99 --overhead 2].freeze
    NOBODY = 65_534
    NEEDED = %w[CAP_BPF CAP_PERFMON CAP_SYS_PTRACE CAP_DAC_READ_SEARCH].freeze

    Run = Struct.new(:target, :recorder, :pid) do
      def profile = recorder.profile
      def truth = target.truth
      def stat(key) = profile.process_stat(pid, key)
    end

    # Records a workload with `-p`, from its `Workload.ready` to its end. The block, if any, runs
    # while the workload works.
    def attach(name, *args, flags: [], env: {}, through: [])
      target = start_workload(name, *args, env: env)
      recorder = start_recording("-p", target.ruby_pid, *flags, through: through)
      target.go
      yield target, recorder if block_given?
      target.wait_until_done
      assert_success recorder.stop
      assert_success target.release
      Run.new(target, recorder, target.ruby_pid)
    end

    # Records a workload with `-- COMMAND`, from its first instruction to its exit.
    def launch(name, *args, flags: [], env: {}, through: [])
      recorder = record(*flags, "--", *ruby.command(workload(name), *args), env: env, through: through)
      skip recorder.stderr.lines.grep(/\Aneeds /).join.strip if recorder.status.exitstatus == 77
      assert_success recorder
      Run.new(recorder, recorder, recorder.truth["pid"])
    end

    # Returns once the workload is waiting at `Workload.ready`.
    def start_workload(name, *args, env: {}, through: [])
      command = [*through, *ruby.command(workload(name), *args)]
      start(*command, as: Target, env: env.merge("WORKLOAD_GATE" => "1")).tap(&:ruby_pid)
    end

    # A workload that keeps Busy#work on the CPU until the test ends.
    def start_busy_ruby(**options) = start_workload("busy.rb", 60, **options).tap(&:go)

    def cpu_seconds(pid) = Dir["/proc/#{pid}/task/*/schedstat"].sum { |file| File.read(file).to_i } / 1e9

    # On a busy machine, a stretch of wall time may hold next to no work.
    def wait_for_cpu(pid, seconds)
      enough = cpu_seconds(pid) + seconds
      E2E.wait_until("#{seconds} s of CPU time in PID #{pid}") { cpu_seconds(pid) >= enough }
    end

    # The first and the last. A virtual core that has gone idle can take a millisecond to wake, which is much of a short wait.
    def keep_cores_awake
      File.read("/proc/self/status")[/^Cpus_allowed_list:(.*)/, 1].scan(/\d+/).values_at(0, -1).each do |core|
        start("taskset", "--cpu-list", core, "chrt", "--idle", 0, "timeout", "--foreground", 60, "sh", "-c", "while :; do :; done")
      end
    end

    # `through:` is a command prefix, such as `as_nobody`.
    def start_recorder(*args, output: path("profile-#{children.size}.pb.gz"), through: [], **options)
      start(*through, rbperf_path, "record", *FAST, "-o", output, *args, as: Recorder, **options)
        .tap { |recorder| recorder.output = output }
    end

    def start_recording(*args, **options) = start_recorder(*args, **options).wait_until_live
    def record(*args, **options) = start_recorder(*args, **options).wait
    def rbperf(*args, through: [], **options) = execute(*through, rbperf_path, *args, **options)
    def execute(*command, **options) = start(*command, **options).wait

    def start(*command, as: Child, **options)
      as.new(command, log: path("log/#{children.size}"), chdir: path("."), **options).tap { |child| children << child }
    end

    def as_nobody = %W[setpriv --reuid=#{NOBODY} --regid=#{NOBODY} --clear-groups]
    def with_only(capabilities) = ["setpriv", "--bounding-set", ["-all", *capabilities].join(",").downcase.gsub("cap_", "+"), "--no-new-privs"]

    # A command prefix under which these directories are empty. Nobody else sees the change.
    def hiding(*directories)
      mounts = directories.select { |name| File.directory?(name) }.map { |name| "mount -t tmpfs none #{name}" }
      ["unshare", "--mount", "sh", "-ec", [*mounts, 'exec "$@"'].join("; "), "sh"]
    end

    def without_btf = hiding("/sys/kernel/btf", "/boot", "/usr/lib/debug", "/lib/modules")

    # A key and a certificate for 127.0.0.1 that is its own authority, in NAME.key and NAME.crt.
    def certificate(name)
      assert_success execute(*%W[openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=#{name}
                                 -addext subjectAltName=IP:127.0.0.1 -keyout #{name}.key -out #{name}.crt])
      [path("#{name}.crt"), path("#{name}.key")]
    end

    def workload(name) = "#{E2E.stage}/workloads/#{name}"

    private

    def rbperf_path = "#{E2E.stage}/rbperf"
    def children = @children ||= []
  end
end
