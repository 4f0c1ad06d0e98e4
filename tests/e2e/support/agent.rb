# frozen_string_literal: true

module E2E
  # `rbperf agent` for a test or a benchmark. It is confined to a cgroup of its own, so it sees no other Ruby.
  module Agent
    CGROUPS = File.read("/proc/self/mounts")[/^\S+ (\S+) cgroup2 /, 1]

    # The periods in a directory, read as one profile.
    class Periods
      include Enumerable

      def initialize(directory)
        @profiles = Dir["#{directory}/**/*.pb.gz"].map { |file| Profile.new(file) }.sort_by(&:time_ns)
      end

      def each(&block) = @profiles.each(&block)
      def [](type) = Samples.new(flat_map { |profile| profile[type].to_a }, type)
      def cpu = @cpu ||= self["cpu"]
      def wall = @wall ||= self["wall"]
      def stat(key) = sum { |profile| profile.stat(key) }
    end

    # As /proc/PID/cgroup names it.
    def cgroup = @cgroup ||= File.join(File.read("/proc/self/cgroup")[/^0::(.*)/, 1], "rbperf-#{Process.pid}-#{object_id}")

    # A command prefix that starts the command in this cgroup, below the agent's own.
    def in_cgroup(name = "plain")
      skip "needs a cgroup2 file system that root can write to" unless CGROUPS && File.writable?(CGROUPS)
      directory = FileUtils.mkdir_p("#{CGROUPS}#{cgroup}/#{name}").first
      ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', directory]
    end

    def after_teardown
      super
      remove_cgroups
    end

    def remove_cgroups
      Dir["#{CGROUPS}#{cgroup}/**/"].sort.reverse_each do |directory|
        E2E.wait_until("the end of the processes in #{directory}") { File.read("#{directory}cgroup.events").include?("populated 0") }
        Dir.rmdir(directory)
      end
    end

    # `text` goes on in [select].
    def write_agent_config(text = "", directory: "profiles", **settings)
      File.write(path("agent.ini"), <<~INI)
        [agent]
        #{settings.map { |key, value| "#{key} = #{value}" }.join("\n")}
        [directory]
        path = #{path(directory)}
        [select]
        include_cgroup = #{cgroup}
        #{text}
      INI
    end

    def start_agent(*flags, through: [], program: rbperf_path)
      start(*through, program, "agent", "--config", path("agent.ini"), *flags, as: Recorder)
        .tap { |agent| agent.wait_for(/^Profiling /) }
    end

    def stop_agent(agent, directory = "profiles")
      assert_success agent.stop("TERM")
      Periods.new(path(directory))
    end

    def wait_for_periods(count, directory = "profiles")
      files = -> { Dir["#{path(directory)}/**/*.pb.gz"].size }
      wanted = files.call + count
      E2E.wait_until("#{count} more periods") { files.call >= wanted }
    end
  end
end
