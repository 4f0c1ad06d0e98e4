# frozen_string_literal: true

require_relative "reporting"
require "io/console"
require "pty"
require "shellwords"

class SummaryTest < E2E::Test
  include Reporting

  HOG = ["Hog#score@/app/hog.rb:3", "Hog#crunch@/app/hog.rb:9"].freeze
  PING = ["Ping#show@/app/ping.rb:4"].freeze

  test "a lock's finding has the holder, the victim and the time that the workload measured", on: :debian do
    run = attach("lock_blame.rb", 1.5)
    findings = summary_of(run.recorder.output)["findings"].select { |finding| finding["kind"] == "lock" }

    %w[mutex monitor].each do |kind|
      finding = findings.find { |candidate| candidate["victims"].any? { |victim| victim["thread"] == "#{kind}-victim" } }
      waited = run.truth["threads"]["#{kind}-owner"]["result"].values.sum

      assert_within waited, finding["victims"].find { _1["thread"] == "#{kind}-victim" }["lost_ns"] / 1e9, kind, percent: 5
      assert_match(/\AOwner#/, finding["culprits"].first["name"])
    end
    assert_match(/^\d\. LOCK .* waiting for .*lock_blame\.rb:\d+/, run.recorder.stderr)
  end

  test "busy time splits by state and endpoint, and idle threads are set aside", on: :debian do
    summary = summary_of(server)

    assert_equal({ "running" => 7, "gvl_wait" => 6, "sleep" => 1 }, seconds(summary.dig("threads", "states")))
    assert_equal [32, 30], summary["threads"].values_at("count", "idle_count")
    assert_equal([["Hog#score", { "running" => 6 }], ["Ping#show", { "running" => 1, "gvl_wait" => 4, "sleep" => 1 }]].to_h,
                 summary["endpoints"].to_h { |row| [row["name"], seconds(row["states"])] })
    assert_equal({ "b" => { "gvl_wait" => 2 } }, summary["other_threads"].to_h { |row| [row["name"], seconds(row["states"])] })
    assert_equal ["Hog#crunch", "/app/hog.rb", 9, 6 * SECOND], summary.dig("methods", "rows", 0).values_at("name", "file", "line", "self")
    refute_match(/pool/, report(server))
  end

  test "a finding names holder and victims, and its next command works as printed", on: :debian do
    text = report(server)

    assert_match(/^1\. GVL +6\.00 s waiting for the GVL\n +holder +100% Hog#crunch \(hog\.rb:9\)\n +victim +Ping#show: 4\.00 s, 67% /, text)
    assert_match(/thread "b": 2\.00 s/, text)
    command = text[/^Next: rbperf report (.*)\z/m, 1].gsub("\\\n", "").shellsplit
    assert_match(/gvl_blame.*\n +6\.00 s +100\.0% .* Hog#crunch/, report(*command))
  end

  test "a launcher and a middleware that only pass a request on are no culprit", on: :debian do
    stack = ["<main>@/app/run.rb:1", "Timing#call@/app/timing.rb:3", "Sinatra::Base#call@/gems/sinatra.rb:1", "Json.dump@/gems/json.rb:7"]

    assert_equal "Json.dump", summary_of(build { spend _1, 4, *stack, "[GC]", state: "gc" }).dig("findings", 0, "culprits", 0, "name")
  end

  test "waits without a stack are noted, are no victim, and do not hide a lock's holder", on: :debian do
    summary = summary_of(build do |builder|
      spend builder, 6, *PING, "Thread::Mutex#synchronize@<cfunc>:0", state: "lock", thread: "b", endpoint: "Ping#show"
      spend builder, 3, "[unsampled]", state: "lock", thread: "b"
      builder.add(*HOG, lock_blame: 9 * SECOND, pid: 10, thread_name: "a", state: "sleep",
                        victim_thread_name: "b", victim_endpoint: "Ping#show")
    end)

    assert_equal "Hog#crunch", summary.dig("findings", 0, "culprits", 0, "name")
    assert_includes summary["notes"], "Time without a stack, whose endpoint is not known: 3.00 s."
    assert_equal [%w[Ping#show]], (summary["findings"].map { |finding| finding["victims"].map { |victim| victim["endpoint"] } })
    assert_equal [%w[Ping#show], 3 * SECOND], [summary["endpoints"].map { |row| row["name"] }, summary.dig("stackless", "busy_ns")]
    assert_empty summary_of(server)["notes"].grep(/without a stack/)
  end

  test "a server's time without a stack has a row beside the endpoints, unless it is next to none", on: :debian do
    much, little = [3, 0.03].map do |seconds|
      build("#{seconds}.pb.gz") do |builder|
        spend builder, 6, *PING, endpoint: "Ping#show"
        spend builder, seconds, "[unsampled]", state: "gvl_wait"
      end
    end

    assert_match(/^endpoint +busy s +cpu +gvl\nPing#show +6\.00 +6\.00 +-\nno stack +3\.00 +- +3\.00$/, report(much))
    refute_match(/^no stack/, report(little))
    assert_match(/^no stack +0\.03 /, report(little, "--all"))
  end

  test "threads that were summed are noted", on: :debian do
    notes = [40, 0].map do |count|
      summary_of(build(comments: ["#summed_threads=#{count}"]) { |builder| spend builder, 1, *PING })["notes"].grep(/summed by name/)
    end

    assert_equal [["Threads that ended and are summed by name, so that each name counts as one thread: 40."], []], notes
  end

  test "findings are ranked by time lost, and a small loss is none", on: :debian do
    kinds = [[1, 3, 9], [9, 1, 6], [0.05, 0.05, 0.05]].map do |gc, lock, runnable|
      file = build do |builder|
        spend builder, 4, *PING
        spend builder, gc, *PING, "[GC]", state: "gc"
        spend builder, lock, *PING, "Thread::Mutex#synchronize@<cfunc>:0", state: "lock", thread: "other"
        spend builder, runnable * 1.2, *PING, state: "runnable", thread: "other"
      end
      summary_of(file)["findings"].map { |finding| finding["kind"] }
    end

    assert_equal [%w[cpu lock gc], %w[gc cpu], []], kinds
  end

  test "a few collections that fall on one endpoint are no finding, unless they are much of all the work", on: :debian do
    kinds = [[0.28, 6], [0.28, 100], [0.28, 0], [1, 2]].map do |seconds, collections|
      file = build do |builder|
        spend builder, 2, *HOG, endpoint: "Hog#score"
        spend builder, 1, *PING, endpoint: "Ping#show"
        spend builder, seconds, *PING, "[GC]", state: "gc", endpoint: "Ping#show", gc_count: collections
      end
      summary_of(file)["findings"].map { |finding| finding["kind"] }
    end

    assert_equal [[], %w[gc], %w[gc], %w[gc]], kinds
  end

  test "the GVL waits that any threaded server has are no finding", on: :debian do
    assert_equal([[], %w[gvl]], [1.5, 3].map { |waited| kinds_for_gvl_wait("running" => waited) })
  end

  test "holders that wait for a core make no GVL finding, though few holders were seen", on: :debian do
    kinds = %w[runnable running].map { |state| kinds_for_gvl_wait(state => 1, "unknown" => 5) }

    assert_equal [[], %w[gvl]], kinds
  end

  test "a glimpse of a holder that waits for a core does not hide long waits for the GVL", on: :debian do
    assert_equal %w[gvl], kinds_for_gvl_wait("runnable" => 0.001, "unknown" => 5)
  end

  test "holders that wait for a core say nothing of a lock whose holder cannot be seen", on: :debian do
    kinds = ["[unsampled]", "[unseen holder]"].map do |holder|
      file = build do |builder|
        spend builder, 5.2, *PING, "Thread::Mutex#sleep@<cfunc>:0", state: "lock"
        builder.add(*HOG, lock_blame: 0.2 * SECOND, pid: 10, state: "runnable", victim_thread_name: "main")
        builder.add(holder, lock_blame: 5 * SECOND, pid: 10, state: "unknown", victim_thread_name: "main")
      end
      summary_of(file)["findings"].map { |finding| finding["kind"] }
    end

    assert_equal [[], %w[lock]], kinds
  end

  test "it fits the terminal, and has colour only there and without NO_COLOR", on: :debian do
    [50, 80, 132].each do |width|
      lines = on_terminal(width).gsub(/\e\[[\d;]*m/, "").lines(chomp: true).take_while { !_1.start_with?("Next:") }
      assert_operator lines.map(&:size).max, :<=, width
    end
    assert_includes on_terminal(80), "\e["
    refute_includes on_terminal(80, "NO_COLOR" => "1"), "\e"
    refute_includes report(server), "\e"
  end

  test "evaluated code keeps its name when its path is shortened", on: :debian do
    file = build { |builder| spend builder, 1, "Made#up@(eval at /srv/maker.rb:6):1" }

    assert_includes report(file), "Made#up  (eval at maker.rb:6):1"
  end

  test "the manual has every key of the JSON", on: :debian do
    recorded = attach("heap_leak.rb", 50_000, flags: %w[--heap -F 99]).recorder.output
    manual = File.read("#{E2E::ROOT}/docs/report.md")[/^## JSON.*?^## /m].scan(/`(\w+)`/).flatten

    assert_empty [server, recorded, "#{E2E::ROOT}/tests/stored/profile-1-requests.pb.gz"].flat_map { |file| keys_in(summary_of(file)) }.uniq - manual
  end

  test "another tool's profile has its methods, and is not called healthy", on: :debian do
    file = build(types: { "contentions" => "count", "delay" => "nanoseconds" }, default: "delay") do |builder|
      builder.add("main.main@main.go:3", "sync.(*Mutex).Lock@mutex.go:81", contentions: 2, delay: 3 * SECOND)
    end

    assert_match(/3\.00 s +100\.0% +100\.0% +sync\.\(\*Mutex\)\.Lock +mutex\.go:81.*Not judged/m, report(file))
  end

  private

  def seconds(states) = states.reject { |_, ns| ns.zero? }.transform_values { |ns| ns / SECOND }

  def keys_in(value)
    return value.keys + keys_in(value.values) if value.is_a?(Hash)

    value.is_a?(Array) ? value.flat_map { |item| keys_in(item) } : []
  end

  def server
    build("server.pb.gz") do |builder|
      spend builder, 6, *HOG, thread: "a", endpoint: "Hog#score"
      spend builder, 4, "Queue#pop", state: "wait", thread: "a"
      { "running" => 1, "gvl_wait" => 4, "sleep" => 1 }.each do |state, time|
        spend builder, time, *PING, state: state, thread: "b", endpoint: "Ping#show"
      end
      spend builder, 2, "Server#read@/gems/server.rb:1", state: "gvl_wait", thread: "b"
      { "Ping#show" => 4, nil => 2 }.each do |victim, time|
        builder.add(*HOG, gvl_blame: time * SECOND, pid: 10, thread_name: "a", state: "running", endpoint: "Hog#score",
                          victim_thread_name: "b", victim_endpoint: victim)
      end
      30.times { |index| spend builder, 10, "Queue#pop", state: "wait", thread: "pool#{"x" * index}" }
    end
  end

  # Beside 10 s of work. `holders` has the seconds of blame by the holder's state.
  def kinds_for_gvl_wait(holders)
    file = build do |builder|
      spend builder, 10, *HOG, thread: "a"
      spend builder, holders.values.sum, *PING, state: "gvl_wait", thread: "b"
      holders.each do |state, time|
        builder.add(*(state == "unknown" ? ["[unsampled]"] : HOG),
                    gvl_blame: time * SECOND, pid: 10, state: state, victim_thread_name: "b")
      end
    end
    summary_of(file)["findings"].map { |finding| finding["kind"] }
  end

  def on_terminal(width, env = {})
    PTY.open do |master, terminal|
      terminal.winsize = [50, width]
      assert_success rbperf("report", server, out: terminal, env: { "TERM" => "xterm", "NO_COLOR" => nil, "COLUMNS" => nil, **env })
      (+"").tap { |screen| screen << master.readpartial(4096) while master.wait_readable(0.1) }
    end
  end
end
