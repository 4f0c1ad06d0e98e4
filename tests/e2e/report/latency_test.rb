# frozen_string_literal: true

require_relative "serving"

# The findings `tail` and `slow_call`, and the table of endpoints.
class LatencyTest < E2E::Test
  include Serving

  CALL = ["Crm.customer@/app/crm.rb:17", "Net::HTTP.start@/gems/http.rb:1", "block in Crm.customer@/app/crm.rb:17",
          "Net::HTTP#get@/gems/http.rb:2", "IO#wait_readable@<cfunc>:0"].freeze
  HOLDER = ["Reports#export", "Report#render@/app/report.rb:8"].freeze

  def usual = [step(60, "running"), step(10, "io", *CALL)]

  # A hundred requests, of which those at these places take the extra steps.
  def with_slow(places, *extra, **options, &block)
    serve(Array.new(100) { |index| places.include?(index) ? usual + extra : usual }, **options, &block)
  end

  def finding(file) = summary_of(file)["findings"].tap { assert_equal 1, _1.size, _1 }.first
  def culprit(finding) = finding["culprits"].first.values_at("name", "line", "call")

  test "a tail names the line and the call that only the slow requests wait at", on: :debian do
    file = with_slow([40, 80], step(900, "io", *CALL))
    tail = finding(file)

    assert_equal ["tail", 2, 1800 * MS, 41], tail.values_at("kind", "count", "lost_ns", "request_id")
    assert_equal ["Crm.customer", 17, "Net::HTTP#get"], culprit(tail)
    assert_match(/ --request 41\z/, summary_of(file)["next"])
    assert_match(/2 of 100 Shop#buy requests took 970 ms.*100% of the difference is spent blocked on I\/O at Crm\.customer/m, report(file))
  end

  test "slow requests that were not kept are estimated", on: :debian do
    tail = finding(with_slow((20...100).step(4), step(300, "sleep", "Retry.pause@/app/retry.rb:4")))

    assert_equal 20, tail["count"]
    assert_within 6000 * MS, tail["lost_ns"], "the loss", percent: 2
  end

  test "work that is spread over several methods is told at the one that calls them", on: :debian do
    parts = %w[a b c d].map { step(100, "running", "Page#notes@/app/page.rb:5", "Array#each@<cfunc>:0", "Note##{_1}@/app/note.rb:1") }

    assert_equal ["Page#notes", 5, "Array#each"], culprit(finding(with_slow([40, 60, 80], *parts, step(200, "runnable"))))
  end

  test "first requests, a busy machine, a collection and one brief stall are no tail", on: :debian do
    assert_empty kinds(with_slow([0, 1], step(900, "io", *CALL)))
    assert_empty kinds(with_slow([40, 60, 80], step(400, "runnable")))
    assert_empty kinds(with_slow([40, 60, 80], step(150, "gc", "[GC]")))
    assert_empty kinds(with_slow([50], step(300, "io", *CALL)))
    assert_equal %w[tail], kinds(with_slow([0, 50], step(900, "io", *CALL)))
  end

  test "a tail of waits names their holder, unless a finding on those waits does", on: :debian do
    { "gvl_wait" => "gvl", "lock" => "lock" }.each do |state, kind|
      wait = step(300, state, holders: [[300, *HOLDER]])
      tail = finding(with_slow([40, 80], wait))

      assert_equal ["tail", "Report#render"], [tail["kind"], culprit(tail).first]
      assert_includes tail["details"], { "role" => "holder", "text" => "Report#render (report.rb:8), for Reports#export" }
      assert_equal [kind], kinds(with_slow((20...100).step(8), wait))
    end
  end

  test "one cause in several endpoints is one tail, and two causes in one are two", on: :debian do
    shared = Array.new(100) { { steps: [50, 51].include?(_1) ? [*usual, step(300, "io", *CALL)] : usual, endpoint: %w[A#a B#b][_1 % 2] } }

    assert_equal %w[A#a B#b], finding(serve(shared))["victims"].map { _1["endpoint"] }.sort
    extra = { 0 => [step(400, "io", *CALL)], 10 => [step(300, "sleep", "Retry.pause@/app/retry.rb:4")] }
    findings = summary_of(serve(Array.new(100) { usual + (_1 > 20 ? extra.fetch(_1 % 20, []) : []) }))["findings"]

    assert_equal %w[Crm.customer Retry.pause], findings.map { culprit(_1).first }.sort
  end

  test "a slow call is a few long waits, and not many short ones", on: :debian do
    slow = finding(serve([[step(60, "running"), step(200, "io", *CALL)]] * 50))

    assert_equal ["slow_call", 10_000 * MS, 200 * MS], slow.values_at("kind", "lost_ns", "wait_ns")
    assert_equal ["Crm.customer", 17, "Net::HTTP#get"], culprit(slow)
    assert_empty kinds(serve([[step(3, "running"), step(10, "io", *CALL)] * 20] * 50))
    assert_empty kinds(serve([[step(400, "running"), step(60, "io", *CALL)]] * 20))
  end

  test "a call that a tail or a lock tells is not also a slow call", on: :debian do
    assert_equal %w[tail], kinds(with_slow((1...100).step(3), step(400, "io", *CALL)))
    locked = serve([[step(200, "lock"), step(100, "io", *CALL)]] * 50) do |builder|
      builder.add(ACTION, *CALL, lock_blame: 10 * SECOND, pid: 10, state: "io", endpoint: "Shop#buy", victim_endpoint: "Shop#buy")
    end

    assert_equal %w[lock], kinds(locked)
  end

  test "the table marks counts that are not exact, and keeps a row for an endpoint without any", on: :debian do
    requests = { "A#a" => nil, "B#b" => "estimate", "C#c" => "lower_bound" }.flat_map do |name, quality|
      [{ steps: usual, endpoint: name, count_is: quality, queue: 2 }] * 12
    end
    text = report(serve(requests, comments: ["#process.10.requests_unseen=unix_socket"]) do |builder|
      spend builder, 5, PUMA.request, ACTION, state: "sleep", thread: "stuck", endpoint: "D#d"
    end)

    assert_match(/^endpoint +count +p50 +p99 +queue +busy s +cpu +io +sleep\nD#d +- +- +- +- +5\.00 +- +- +100%$/, text)
    %w[12 ~12 >=12].each { assert_match(/^.#. +#{_1} +(69|70)\.\d ms +(69|70)\.\d ms +2\.00 ms +0\.84 +86% +14% +-$/, text) }
    [/^Counts with ~ are estimates/, /no unix sockets/, /^5\.00 s of D#d is not counted/, /^No findings\. The work spent 66% of its time asleep/]
      .each { assert_match _1, text }
  end

  test "a summary with much to tell fits one screen, and --all has the rest", on: :debian do
    requests = Array.new(600) do |index|
      call = step(index % 7 == 6 ? 600 : 60, "io", "Service#{index % 12}#call@/app/service.rb:#{index % 12}", *CALL.last(2))
      { steps: [call, *%w[gc gvl_wait runnable lock].map { step(30, _1) }], endpoint: "Admin::Reports::Quarterly#{index % 12}Controller#show" }
    end
    notes = %w[lost_records lost_requests unnamed_requests unkept_requests untracked_threads summed_threads].map { "##{_1}=5" }
    file = serve(requests, workers: 20, queue: 200, comments: notes)
    lines = report(file).lines(chomp: true)

    assert_operator lines.size, :<=, 60
    assert_operator lines.take_while { !_1.start_with?("Next:") }.map(&:size).max, :<=, 100
    assert_operator report(file, "--all").lines.size, :>, 70
    assert_equal [10, 10], [kinds(file).size, report(file, "--all").lines.grep(/^\d+\. [A-Z]/).size]
    assert_equal 8, lines.grep(/^\d+\. [A-Z]/).size
    assert_includes lines, "2 more findings (--all)"
  end

  test "an overloaded server has its queue, its tail and its slow call", on: :debian do
    run = attach("overloaded_server.rb", 4, flags: DEFAULTS)
    summary = summary_of(run.recorder.output)
    queue, tail, slow = %w[queue tail slow_call].map { |kind| summary["findings"].find { _1["kind"] == kind } or flunk "no #{kind}" }

    assert_within summary["requests"].sum { _1["queue_ns"] }, queue["lost_ns"], "the queue", percent: 25
    assert_equal %w[Index.fetch Rates.quote], [tail, slow].map { culprit(_1).first }
    assert_equal run.truth["slow_searches"], tail["count"]
    assert_equal ["Puma", 2], summary["capacity"].first.values_at("server", "threads")
  end
end
