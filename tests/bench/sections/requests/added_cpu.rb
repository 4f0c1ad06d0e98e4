# frozen_string_literal: true

module Bench
  # What requests and their calls add to rbperf's cost, as a share of a server's CPU time.
  #
  # Two runs of one load differ by far more than that. So two recordings, one of them with --no-requests, watch the
  # same run, and each is charged its own BPF programs' time and its own CPU time. The kernel calls their programs in the
  # order in which they were attached, and the first warms the caches for the second, so a round has both orders.
  module AddedCpu
    SIDES = { on: [], off: ["--no-requests"] }.freeze
    REDMINES = { "Redmine" => %w[none show,show,show,index], "Redmine, with 100 more calls a request" => %w[nplus1,redis show,index] }.freeze
    WARM_UP_SECONDS = 2 # a new recording has many methods to name
    SECONDS = 3
    MOST_ADDED = 0.01
    # Student's t for a 95% interval, from two rounds on. The last stands for any more.
    T_95 = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26].freeze

    private

    def measure_added_cpu(bare, call_ns)
      @call_ns = call_ns
      @trap_ns = execute(tool("trap_cost")).truth.fetch("ns")
      table = Table.new("share of the server's CPU time", "CPU/request", "without requests", "programs add", "their entry adds",
                        "user space adds", "in all (95% interval)", "target")
      table.row("bare Rack", *compare_sides(bare, goal: false) { |seconds| load_bare(seconds) })
      bare.child.kill
      add_shop(table)
      REDMINES.each { |title, (plant, pages)| add_redmine(table, title, plant, pages) } if Installs.redmine
      puts "", table
    end

    def add_shop(table)
      shop = boot_shop
      table.row("the shop, `load.sh all`", *compare_sides(shop) { |seconds| load_shop(seconds, "all") })
      shop.child.kill
    end

    def add_redmine(table, title, plant, pages)
      pid = start_redmine(plant)
      puma = Struct.new(:pid, :workers).new(pid, [pid])
      table.row(title, *compare_sides(puma, goal: plant == "none") { |seconds| load_redmine(seconds, 1, pages) })
    ensure
      stop_redmine
    end

    # The cells of a row. The block loads the server for so many seconds.
    def compare_sides(server, goal: true, &load)
      results = with_bpf_stats do
        Array.new(rounds) { means([SIDES, SIDES.to_a.reverse.to_h].map { |sides| record_side_by_side(server, sides, &load) }) }
      end
      typical = means(results)
      range = interval(results.map { _1[:added] })
      [format("%.3f ms", typical[:request_ms]), *typical.values_at(:off, :programs, :calls, :own).map { percent(_1) },
       "#{percent(typical[:added])}#{range && " (#{percent(range.begin)} to #{percent(range.end)})"}",
       (added_verdict(typical[:added], range) if goal)]
    end

    def added_verdict(added, range)
      is_certain = range && !range.cover?(MOST_ADDED)
      "#{verdict("at most #{100 * MOST_ADDED}%", added <= MOST_ADDED)}#{", but within the noise" unless is_certain}"
    end

    def record_side_by_side(server, sides)
      recorders = sides.transform_values { |flags| start_rbperf("-p", server.pid, "--overhead", 100, *flags).wait_until_live }
      first_cpu_ns = server_cpu_ns(server)
      yield WARM_UP_SECONDS
      before, start_cpu_ns = costs_ns(recorders), server_cpu_ns(server)
      yield SECONDS
      after, last_cpu_ns = costs_ns(recorders), server_cpu_ns(server)
      requests = stop_at_full_rate(recorders)[:on]["requests"].total
      raise "rbperf counted no request" if requests.zero?

      on, off = SIDES.keys.map { |side| after[side].to_h { |part, ns| [part, (ns - before[side][part]).fdiv(last_cpu_ns - start_cpu_ns)] } }
      added = on.to_h { |part, share| [part, share - off[part]] }
      { **added, added: added.values.sum, off: off.values.sum, request_ms: (last_cpu_ns - first_cpu_ns) / 1e6 / requests }
    end

    def server_cpu_ns(server) = server.workers.sum { |pid| Usage.cpu_ns(pid) }

    # The kernel's timing of a program leaves out the call of it, and a probe's trap.
    def costs_ns(recorders)
      recorders.transform_values(&:pid).transform_values do |pid|
        { programs: Usage.bpf_ns(pid), calls: (Usage.bpf_runs(pid) * @call_ns) + (Usage.probe_runs(pid) * @trap_ns),
          own: Usage.cpu_ns(pid) }
      end
    end

    # Returns their profiles.
    def stop_at_full_rate(recorders)
      recorders.transform_values do |recorder|
        profile = assert_success(recorder.stop).profile
        profile.stat("lowest_frequency_hz") == profile.stat("frequency_hz") ? profile : raise("the cost limit lowered a rate")
      end
    end

    def means(results) = results.first.keys.to_h { |key| [key, results.sum { _1[key] } / results.size] }

    # Of their mean.
    def interval(values)
      return if values.one?

      mean = values.sum / values.size
      error = Math.sqrt(values.sum { (_1 - mean)**2 } / (values.size - 1) / values.size)
      margin = T_95.fetch(values.size - 2, T_95.last) * error
      (mean - margin)..(mean + margin)
    end
  end
end
