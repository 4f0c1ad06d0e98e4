# frozen_string_literal: true

module Bench
  class Shop < Section
    include ShopServer

    TITLE = "the Rails example at 99 Hz (median of the rounds)"
    ROUNDS = 7
    HZ = 99
    PAGE = "/products"
    WARM_UP_REQUESTS = 40
    REQUESTS = 300
    LOAD_SECONDS_A_ROUND = 4
    BUSY_SECONDS_A_ROUND = 1.5
    MOST_IN_KERNEL = 0.02
    MOST_OWN_CPU = 0.01

    def measure
      shop = boot_shop
      compare_profilers(shop)
      table = Table.new("rbperf with its defaults", "share", "target")
      under_full_load(shop, table)
      shop.child.kill
      on_one_busy_process(table)
      puts "", table
    end

    private

    # A fixed number of equal requests: load.sh's mix varies from run to run, and its /score burns a set CPU time.
    def compare_profilers(shop)
      results = interleave(Profilers.all(self, HZ)) { |profiler| serve_requests(shop, profiler) }
      table = Table.new("#{REQUESTS} x GET #{PAGE}", "CPU/request", "to none", "p50 latency", "to none", "own CPU")
      results.each do |name, runs|
        typical = medians(runs)
        cells = %i[cpu_ms latency_ms].flat_map do |key|
          to_none = ratios(runs.map { |run| run[key] }, results["none"].map { |run| run[key] })
          [format("%.2f ms", typical[key]), format("%.3fx", median(to_none))]
        end
        table.row(name, *cells, percent(typical[:own_cpu]))
      end
      puts table
    end

    def serve_requests(shop, profiler)
      profiler.attach(shop)
      WARM_UP_REQUESTS.times { get(PAGE) }
      latencies = nil
      elapsed, cpu, own = Usage.during(shop.workers, profiler.pids) { latencies = Array.new(REQUESTS) { latency } }
      raise "#{profiler.class} took no samples" if profiler.detach&.zero?

      { cpu_ms: cpu / 1e6 / REQUESTS, latency_ms: 1e3 * median(latencies), own_cpu: (own / elapsed if profiler.process) }
    end

    def latency
      start = E2E.now
      get(PAGE)
      E2E.now - start
    end

    # Every run of every program counts, for other processes too, and so does the kernel's timing of it.
    def under_full_load(shop, table)
      trap_ns = execute(tool("trap_cost")).truth.fetch("ns")
      recorder = start_rbperf("-p", shop.pid).wait_until_live
      elapsed, cpu, own = with_bpf_stats do
        Usage.during(shop.workers, [recorder.pid]) { load_shop(LOAD_SECONDS_A_ROUND * rounds, "all") }
      end
      programs = Usage.bpf_ns(recorder.pid) / cpu
      profile = assert_success(recorder.stop).profile
      hits = profile.stat("probe_hits")
      in_kernel = programs + (hits * trap_ns / cpu)

      table.row("BPF programs and probes, of the CPU time of `load.sh all`", percent(in_kernel),
                verdict("at most 2% (aim: 1%)", in_kernel <= MOST_IN_KERNEL))
      table.row("  programs", percent(programs))
      table.row("  #{hits} probe hits of #{trap_ns} ns", percent(in_kernel - programs))
      own_cpu_row(table, "for each of #{shop.workers.size} workers", own / elapsed / shop.workers.size, profile)
      table.row(format("  for each core that they kept busy (%.2f)", cpu / elapsed), percent(own / cpu))
    end

    def on_one_busy_process(table)
      seconds = BUSY_SECONDS_A_ROUND * rounds
      target = start_workload("lost_time.rb", seconds)
      recorder = start_rbperf("-p", target.pid).wait_until_live
      elapsed, own = Usage.during([recorder.pid]) { work(target, seconds) }
      own_cpu_row(table, "for one lost_time.rb", own / elapsed, assert_success(recorder.stop).profile)
    end

    def own_cpu_row(table, subject, share, profile)
      lowest_hz = profile.stat("lowest_frequency_hz")
      lowered = " (rate lowered to #{lowest_hz} Hz)" if lowest_hz < HZ
      table.row("own CPU, of a core, #{subject}#{lowered}", percent(share), verdict("at most 1%", share <= MOST_OWN_CPU))
    end
  end
end
