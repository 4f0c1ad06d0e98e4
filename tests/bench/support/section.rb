# frozen_string_literal: true

module Bench
  # One part of the benchmark, with a directory of its own. A subclass has a TITLE, ROUNDS if it repeats, and `measure`.
  class Section
    def initialize(name)
      @name = name
      @children = []
    end

    # Returns whether it ran to its end. What it started is ended either way.
    def run
      puts "", "#{@name}: #{self.class::TITLE}"
      Dir.mktmpdir("rbperf-bench-") do |directory|
        @directory = directory
        measure
      ensure
        @children.reverse_each { |child| child.kill if child.running? }
      end
      true
    rescue Minitest::Assertion, RuntimeError, SystemCallError => e
      warn "bench: #{@name} did not finish: #{e.message}"
      false
    end

    def path(name) = File.expand_path(name, @directory)
    def tool(name) = "#{BUILD}/tests/bench/tools/#{name}"
    def execute(*command, **options) = assert_success(start(*command, **options).wait)
    def assert_success(child) = child.status.success? ? child : raise(child.transcript)

    def start(*command, as: E2E::Child, **options)
      as.new(command, log: path("log-#{@children.size}"), chdir: @directory, **options).tap { |child| @children << child }
    end

    # Returns once the command has said that it is ready.
    def start_gated(*command, **options)
      target = start(*command, as: E2E::Target, **options)
      target.tap(&:ruby_pid)
    rescue Minitest::Assertion
      raise target.transcript
    end

    def start_tool(name, *arguments) = start_gated(tool(name), *arguments)

    def start_workload(name, *arguments, ruby: [RbConfig.ruby], **options)
      start_gated(*ruby, "#{WORKLOADS}/#{name}", *arguments, **options)
    end

    def start_rbperf(*flags, **options)
      output = path("profile-#{@children.size}.pb.gz")
      start(RBPERF, "record", "-o", output, *flags, as: E2E::Recorder, **options).tap { |recorder| recorder.output = output }
    end

    private

    def rounds = Bench.setting("ROUNDS", self.class::ROUNDS)

    # Gives the block each contender once a round, in an order that rotates. Returns its results by name.
    def interleave(contenders, count = rounds)
      results = contenders.transform_values { [] }
      count.times do |round|
        contenders.to_a.rotate(round).each { |name, contender| results[name] << yield(contender) }
      end
      results
    end

    # Sleeps through most of the work, so that the driver's polling is not part of the measurement.
    def work(target, seconds)
      target.go
      sleep seconds + 0.2
      target.wait_until_done
    end

    def with_bpf_stats
      holder = start_tool("bpf_stats")
      yield
    ensure
      holder&.release
    end

    def with_and_without_rbperf = { none: Profilers::None.new(self, 99), rbperf: Profilers::Rbperf.new(self, 99) }
    def median(values) = values.sort.then { |sorted| (sorted[(sorted.size - 1) / 2] + sorted[sorted.size / 2]) / 2.0 }
    def medians(runs) = runs.first.keys.to_h { |key| [key, runs.first[key] && median(runs.map { |run| run[key] })] }
    def ratios(values, bases) = values.zip(bases).map { |value, base| value.fdiv(base) }
    def percent(share) = share && format("%.2f%%", 100 * share)
    def verdict(target, met) = "#{target}: #{met ? "met" : "MISSED"}"
  end
end
