# frozen_string_literal: true

module Bench
  # Noise only ever adds to a loss, so the verdicts rest on each contender's best window of all the rounds.
  class Lost < Section
    TITLE = "time that a busy process loses at 999 Hz (100 ms windows; added is the best one less that of none)"
    ROUNDS = 15
    HZ = 999
    SECONDS = 1.2
    MOST_OVER_EMPTY_TICK = 1.5

    def measure
      results = interleave(Profilers.all(self, HZ)) { |profiler| lose_time(profiler) }
      best = results.transform_values { |runs| runs.map { |run| run[:best] }.min }
      added = best.transform_values { |loss| loss - best["none"] }
      table = Table.new("profiler", "best", "median", "added", "own CPU", "samples/s", "target")
      results.each do |name, runs|
        typical = medians(runs)
        table.row(name, percent(best[name]), percent(typical[:median]), percent(added[name]), percent(typical[:own_cpu]),
                  typical[:rate]&.round, target(name, added))
      end
      puts table
    end

    private

    def target(name, added)
      case name
      when "empty tick"
        ratio = added["rbperf"] / added[name]
        verdict(format("rbperf at most %.1fx this (%.2fx)", MOST_OVER_EMPTY_TICK, ratio),
                added["rbperf"] <= MOST_OVER_EMPTY_TICK * added[name])
      when "stackprof", "rbspy" then verdict("rbperf below this", added["rbperf"] < added[name])
      else ""
      end
    end

    def lose_time(profiler)
      target = start_workload("lost_time.rb", SECONDS, ruby: [RbConfig.ruby, "-r#{WORKLOADS}/stackprof_switch"],
                                                       env: { "STACKPROF_HZ" => HZ.to_s })
      profiler.attach(Subject.single(target))
      elapsed, own = Usage.during(profiler.pids) { work(target, SECONDS) }
      samples = profiler.detach
      truth = target.release.truth
      { best: truth["best_percent"] / 100, median: truth["median_percent"] / 100,
        own_cpu: (own / elapsed if profiler.process), rate: samples && (samples * 1e9 / (elapsed + profiler.head_start_ns)) }
    end
  end
end
