# frozen_string_literal: true

module Bench
  # Unpinned, the speed depends most on whether the kernel happens to put both threads on one core; hence the range.
  class Pingpong < Section
    TITLE = "a round trip between two Ruby threads through Queues, under rbperf's defaults (median of the rounds)"
    ROUNDS = 5
    SECONDS = 1
    MOST_SLOWDOWN = 1.1

    def measure
      table = Table.new("Ruby", "none", "rbperf", "to none", "range", "target")
      placements = { "one core" => ["taskset", "-c", last_cpu], "unpinned" => [] }
      Installs.rubies("3.4", "4.0").each do |name, ruby|
        placements.each { |placement, prefix| table.row("#{name}, #{placement}", *compare([*prefix, ruby])) }
      end
      puts table
    end

    private

    def last_cpu = File.read("/proc/self/status")[/^Cpus_allowed_list:.*?(\d+)$/, 1]

    def compare(ruby)
      none, rbperf = interleave(with_and_without_rbperf) { |profiler| round_trip_us(profiler, ruby) }.values
      to_none = ratios(rbperf, none)
      [format("%.2f us", median(none)), format("%.2f us", median(rbperf)), format("%.3fx", median(to_none)),
       format("%.2f-%.2f", *to_none.minmax), verdict("at most #{MOST_SLOWDOWN}x", median(to_none) <= MOST_SLOWDOWN)]
    end

    def round_trip_us(profiler, ruby)
      target = start_workload("ping_pong.rb", SECONDS, ruby: ruby)
      profiler.attach(Subject.single(target))
      work(target, SECONDS)
      profiler.detach
      target.release.truth.fetch("round_trip_us")
    end
  end
end
