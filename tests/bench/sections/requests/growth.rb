# frozen_string_literal: true

module Bench
  # Whether rbperf's memory and its file grow with the number of requests. One recording ends after a tenth of them, and
  # a second goes on. The default cost limit thins out a bare application's stacks, so a second pair records without it.
  module Growth
    LIMITS = { "default" => [], "none" => ["--overhead", 100] }.freeze
    SAVING_SECONDS = 10 # memory rises and falls between two saves, so it is the peak of that time that is compared
    MOST_MEMORY_MB = 1
    MOST_FILE_KB = 100 # under a bit for each further request
    MOST_COUNT_ERROR = 0.001

    Result = Struct.new(:served, :memory_bytes, :file_bytes, :requests)

    private

    def measure_growth
      server = boot_bare
      total = Bench.setting("REQUESTS", 1_000_000)
      early, late = [total / 10, total].map { |count| record_requests(server, count) }
      table = Table.new("cost limit", "bare Rack's requests", "endpoints", "count is", "count's error", "memory", "file", "target")
      LIMITS.each_key do |limit|
        [early, late].each { |results| table.row(limit, *growth_cells(results[limit])) }
        table.row("  growth", "", "", "", "", *growth_between(early[limit], late[limit]))
      end
      puts "", table
    end

    def record_requests(server, count)
      before = bare_count
      recorders = LIMITS.transform_values { |flags| start_rbperf("-p", server.pid, *flags).wait_until_live }
      readings = []
      while bare_count - before < count
        load_bare(1)
        readings << recorders.transform_values { |recorder| Usage.rss_bytes(recorder.pid) + Usage.map_bytes(recorder.pid) }
      end
      served = bare_count - before
      recorders.to_h do |limit, recorder|
        assert_success(recorder.stop)
        memory = readings.last(SAVING_SECONDS).map { |reading| reading[limit] }.max
        [limit, Result.new(served, memory, File.size(recorder.output), recorder.profile["requests"])]
      end
    end

    def growth_cells(result)
      error = result.requests.total.fdiv(result.served) - 1
      qualities = result.requests.values_of(:count_is).map { |quality| quality || "exact" }
      [result.served, result.requests.values_of(:endpoint).size, qualities.join(", "), format("%+.3f%%", 100 * error),
       *sizes(result.memory_bytes, result.file_bytes),
       verdict("count within #{100 * MOST_COUNT_ERROR}%", error.abs <= MOST_COUNT_ERROR)]
    end

    def growth_between(early, late)
      memory, file = %i[memory_bytes file_bytes].map { |key| late[key] - early[key] }
      [*sizes(memory, file),
       verdict("flat (at most #{MOST_MEMORY_MB} MB and #{MOST_FILE_KB} kB)", memory <= MOST_MEMORY_MB * 1e6 && file <= MOST_FILE_KB * 1e3)]
    end

    def sizes(memory_bytes, file_bytes) = [format("%.1f MB", memory_bytes / 1e6), format("%.0f kB", file_bytes / 1e3)]
  end
end
