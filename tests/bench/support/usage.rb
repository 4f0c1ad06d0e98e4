# frozen_string_literal: true

module Bench
  # What a running process has used, read from outside.
  module Usage
    PROBE_PROGRAM = 2
    PERF_EVENT_PROGRAM = 7

    module_function

    # Of all its threads, ended ones too. The clock's id is the one that clock_getcpuclockid(3) gives.
    def cpu_ns(pid) = Process.clock_gettime((~pid << 3) | 2, :nanosecond)
    def rss_bytes(pid) = Integer(File.read("/proc/#{pid}/status")[/^VmRSS:\s*(\d+)/, 1]) * 1024
    def map_bytes(pid) = bpf_objects(pid, "map").sum { |map| map.fetch("memlock") }

    # These four advance only while tools/bpf_stats runs.
    def bpf_ns(pid) = programs_total(pid, "run_time_ns")
    def tick_ns(pid) = programs_total(pid, "run_time_ns", PERF_EVENT_PROGRAM)
    def bpf_runs(pid) = programs_total(pid, "run_cnt")
    def probe_runs(pid) = programs_total(pid, "run_cnt", PROBE_PROGRAM)

    def programs_total(pid, field, type = nil)
      bpf_objects(pid, "prog").select { |program| !type || program["prog_type"] == type }.sum { |program| program.fetch(field) }
    end

    def bpf_objects(pid, kind)
      objects = Dir["/proc/#{pid}/fdinfo/*"].filter_map do |path|
        fields = File.read(path).scan(/^(\w+):\s*(\d+)$/).to_h.transform_values(&:to_i)
        fields if fields.key?("#{kind}_type")
      rescue Errno::ENOENT
        nil # closed meanwhile
      end
      objects.uniq { |fields| fields.fetch("#{kind}_id") }
    end

    # Runs the block. Returns the time that passed, then the CPU time of each list of PIDs, in nanoseconds.
    def during(*groups)
      read = -> { [E2E.now * 1e9, *groups.map { |pids| pids.sum { |pid| cpu_ns(pid) } }] }
      before = read.call
      yield
      read.call.zip(before).map { |last, first| (last - first).to_f }
    end
  end
end
