# frozen_string_literal: true

module Bench
  # A busy neighbour on the host slows a whole run by up to 70%, so the verdict rests on each side's best round.
  class Pingpong < Section
    TITLE = "a round trip between two Ruby threads through Queues, under rbperf's defaults (best round of each)"
    ROUNDS = 9
    SECONDS = 0.6
    MOST_SLOWDOWN = 1.1

    def measure
      table = Table.new("Ruby", "none", "rbperf", "to none", "median ratio", "target")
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
      best = rbperf.min / none.min
      [format("%.2f us", none.min), format("%.2f us", rbperf.min), format("%.3fx", best),
       format("%.3fx", median(ratios(rbperf, none))), verdict("at most #{MOST_SLOWDOWN}x", best <= MOST_SLOWDOWN)]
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
