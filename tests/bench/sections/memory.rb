# frozen_string_literal: true

module Bench
  # The pages of maps that rbperf has mapped, such as the ring buffer's, are in both columns: the total errs high.
  class Memory < Section
    include ShopServer

    TITLE = "rbperf's memory while it records the shop under `load.sh all`"
    STEPS = 10
    LONGEST_STEP_SECONDS = 600 # load.sh's limit
    MOST_MB = 50
    MOST_GROWTH_MB = 1

    def measure
      seconds = 60 * Bench.setting("MINUTES", 10)
      step = [seconds / STEPS, LONGEST_STEP_SECONDS].min
      recorder = start_rbperf("-p", boot_shop.pid).wait_until_live
      table = Table.new("after", "RSS", "BPF maps", "total", "own CPU", "target")
      totals = step.step(seconds, step).map { |time| sample(recorder.pid, step, time, table) }
      summarize(totals, assert_success(recorder.stop).profile, table)
      puts table
    end

    private

    def megabytes(bytes) = format("%.1f MB", bytes / 1e6)
    def within_limit(bytes) = verdict("at most #{MOST_MB} MB", bytes <= MOST_MB * 1e6)

    def sample(pid, seconds, time, table)
      elapsed, own = Usage.during([pid]) { load_shop(seconds, "all") }
      rss, maps = Usage.rss_bytes(pid), Usage.map_bytes(pid)
      table.row("#{time} s", megabytes(rss), megabytes(maps), megabytes(rss + maps), percent(own / elapsed))
      rss + maps
    end

    def summarize(totals, profile, table)
      rss, maps = profile.stat("max_rss_bytes"), profile.stat("map_bytes")
      growth = totals.last - totals[(totals.size / 2) - 1]
      table.row("highest of these", "", "", megabytes(totals.max), "", within_limit(totals.max))
      table.row("peak, with start-up", megabytes(rss), megabytes(maps), megabytes(rss + maps), "", within_limit(rss + maps))
      table.row("growth in the second half", "", "", megabytes(growth), "",
                verdict("flat (at most #{MOST_GROWTH_MB} MB)", growth <= MOST_GROWTH_MB * 1e6))
    end
  end
end
