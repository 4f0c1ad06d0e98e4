# frozen_string_literal: true

module Bench
  class Start < Section
    TITLE = "from spawning rbperf to its first sample with a Ruby stack, of a busy process"
    ROUNDS = 7
    MOST_MS = 300

    def measure
      table = Table.new("Ruby", "best", "median", "worst", "target")
      interleave(Installs.rubies("4.0")) { |ruby| first_sample_ms(ruby) }.each do |name, times|
        table.row(name, *[times.min, median(times), times.max].map { |ms| "#{ms.round} ms" },
                  verdict("median at most #{MOST_MS} ms", median(times) <= MOST_MS))
      end
      puts table
    end

    private

    def first_sample_ms(ruby)
      target = start_workload("lost_time.rb", 60, ruby: [ruby]).tap(&:go)
      spawned_ns = Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond)
      profile = assert_success(start_rbperf("-p", target.pid, "--timeline", "-d", "500ms").wait).profile
      target.kill
      first_ns = profile.ticks.under("Probe#window").values_of(:end_timestamp_ns).min or raise "no sample has a Ruby stack"
      (first_ns - spawned_ns) / 1e6
    end
  end
end
