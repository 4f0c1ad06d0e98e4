# frozen_string_literal: true

module Bench
  # The kernel times both programs, from entry to return, so output to the ring buffer is included.
  class Walk < Section
    TITLE = "BPF time for one tick on a stack of 150 frames (best round of each, and the ratio of their medians)"
    ROUNDS = 7
    SECONDS_BY_HZ = { 999 => 1, 99 => 2 }.freeze
    LEAST_SPEEDUP = 10

    def measure
      table = Table.new("rate", "frame by frame", "rbperf", "faster", "by medians", "target")
      with_bpf_stats do
        SECONDS_BY_HZ.each do |hz, seconds|
          walkers = { baseline: Profilers::FrameByFrame.new(self, hz), rbperf: Profilers::Rbperf.new(self, hz, "--overhead", 100) }
          baseline, rbperf = interleave(walkers) { |walker| time_ticks(walker, seconds) }.values.then do |results|
            results.map { |runs| runs.min_by { |run| run[:us] }.merge(median_us: medians(runs)[:us]) }
          end
          speedup = baseline[:us] / rbperf[:us]
          table.row("#{hz} Hz", describe(baseline), describe(rbperf), format("%.1fx", speedup),
                    format("%.1fx", baseline[:median_us] / rbperf[:median_us]),
                    verdict("at least #{LEAST_SPEEDUP}x", speedup >= LEAST_SPEEDUP))
        end
      end
      puts table
    end

    private

    def describe(run) = format("%<us>.1f us, %<frames>.0f frames", run)

    def time_ticks(walker, seconds)
      target = start_workload("lost_time.rb", seconds)
      walker.attach(Subject.single(target))
      before = Usage.tick_ns(walker.process.pid)
      work(target, seconds)
      ns = Usage.tick_ns(walker.process.pid) - before
      ticks = walker.detach
      target.release
      raise "#{walker.process} walked no stack" if ticks.zero?

      { us: ns / 1e3 / ticks, frames: walker.frames }
    end
  end
end
