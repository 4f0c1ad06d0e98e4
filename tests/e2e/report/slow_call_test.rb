# frozen_string_literal: true

require_relative "call_findings"

# The finding `slow_call`, and the call that a `tail` names, on made-up calls.
class SlowCallTest < E2E::Test
  include CallFindings

  test "it has the dependency, its peer, the operation and the line", on: :debian do
    file = always(work(110), calls(1, COUNTS, QUERY, io: 90))
    found = finding(file)

    assert_equal ["slow_call", 4500 * MS, 90 * MS, 50, *QUERY.values], found.values_at(*%w[kind lost_ns wait_ns calls dependency peer operation])
    assert_equal ["Comments.counts", 7, "ActiveRecord::Calculations#count"], culprit(found)
    assert_equal "4.50 s: 50 queries of 90.0 ms to PostgreSQL 127.0.0.1:5432 (SELECT journals) in Shop#buy, 45% of its time", found["title"]
    assert_match(/EXPLAIN.*--sql/, told(found, "try").first)
    assert_match(/ --by call --endpoint /, summary_of(file)["next"])
  end

  test "quick calls, a small share and a rare stall are none", on: :debian do
    assert_empty kinds(always(work(2), calls(3, COUNTS, QUERY, io: 30)))
    assert_empty kinds(always(work(2), calls(1, CRM, FETCH, io: 30)))
    assert_empty kinds(always(work(400), calls(1, CRM, FETCH, io: 60)))
    assert_empty kinds(served(Array.new(50) { request(work(2), calls(1, CRM, FETCH, io: _1.zero? ? 900 : 2)) }))
  end

  test "the wait for the GVL after it is told apart, and neither makes nor hides it", on: :debian do
    found = finding_of("slow_call", always(work(10), work(300, "gvl_wait"), calls(1, CRM, FETCH, io: 5, gvl_wait: 55, after: { gvl_wait: 140 })))

    assert_equal [3000 * MS, 60 * MS, 7000 * MS], found.values_at("lost_ns", "wait_ns", "gvl_wait_ns")
    assert_equal ["the line waited another 7.00 s for the GVL, 140 ms a call"], told(found, "also")
    refute_includes kinds(always(work(10), calls(1, COUNTS, QUERY, io: 2, after: { gvl_wait: 100 }))), "slow_call"
  end

  test "SQLite's is on a CPU, and is not made by a wait for a core or by sparse samples", on: :debian do
    found = finding(always(work(20), calls(1, COUNTS, SQLITE, running: 80)))

    assert_equal ["slow_call", "sqlite", nil, 4000 * MS], found.values_at("kind", "dependency", "peer", "lost_ns")
    refute_includes kinds(always(work(5), calls(1, COUNTS, SQLITE, running: 5, runnable: 60))), "slow_call"
    assert_empty kinds(served(Array.new(60) { request(work(30), calls(1, COUNTS, SQLITE, running: (_1 % 3).zero? ? 40 : 0.01)) }))
  end

  test "a tail names its call, which is not told again", on: :debian do
    found = finding(served(Array.new(60) { request(work(20), calls(1, CRM, FETCH, io: _1 % 3 == 2 ? 400 : 10)) }))

    assert_equal ["tail", *FETCH.values], found.values_at("kind", "dependency", "peer", "operation")
    assert_match(/is spent waiting for HTTP 10\.0\.3\.7:443 \(GET crm\.test\) at Crm\.customer \(crm\.rb:17\)/, told(found, "cause").first)
  end

  test "a tail in Ruby code names no quick call at its line", on: :debian do
    found = finding(served(Array.new(60) { request(work(20), calls(1, COUNTS, SQLITE, running: 1, after: { running: _1 % 10 == 9 ? 400 : 1 })) }))

    assert_equal ["tail", nil], found.values_at("kind", "dependency")
  end

  test "a call that holds a contended lock is that finding's", on: :debian do
    file = always(work(200, "lock"), calls(1, CRM, FETCH, io: 100)) do |builder|
      builder.add(ACTION, *CRM, WAIT, lock_blame: 10 * SECOND, pid: 10, state: "io", endpoint: "Shop#buy", victim_endpoint: "Shop#buy")
    end

    assert_equal %w[lock], kinds(file)
  end

  test "a long wait for a pipe is one too", on: :debian do
    found = finding(always(calls(1, COUNTS, QUERY, io: 1), work(150, "io", "Pdf.render@/app/pdf.rb:4", "IO#read@<cfunc>:0")))

    assert_equal ["slow_call", 150 * MS, nil], found.values_at("kind", "wait_ns", "dependency")
    assert_equal ["Pdf.render", 4, "IO#read"], culprit(found)
  end

  test "an N+1 through the same wrapper does not hide it, or its tail", on: :debian do
    many = calls(12, ["Shop#list@/app/shop.rb:5", EACH, *CRM], FETCH, io: 24)
    slow = calls(1, CRM, FETCH, io: 300)
    losses = ->(requests) { summary_of(served(requests))["findings"].map { [_1["kind"], _1["lost_ns"] / MS, *victims(_1)] } }

    assert_equal [["slow_call", 3000, "B#b"], ["n_plus_one", 240, "A#a"]], losses[[request(many, endpoint: "A#a"), request(slow, endpoint: "B#b")] * 10]
    assert_equal [["slow_call", 6000, "Shop#buy"], ["n_plus_one", 1200, "Shop#buy"]], losses[[request(calls(12, many.calls[0].stack.drop(1), FETCH, io: 60), slow)] * 20]
    assert_equal %w[n_plus_one tail], kinds(served(Array.new(60) { request(many, *([slow] if _1 % 20 == 19)) }))
  end

  test "lines that are told leave room for those that are not", on: :debian do
    at = ->(line, trips, ms) { request(calls(trips, ["Crm.ask@/app/crm.rb:#{line}", *CRM.drop(1)], FETCH, io: ms), endpoint: "A#a#{line}") }

    assert_equal [*%w[n_plus_one] * 3, "slow_call"], kinds(served([*(1..3).map { at[_1, 10, 600] }, at[4, 1, 200]] * 5))
  end

  test "a request that waits for work has no finding", on: :debian do
    poll = ->(trips, ms) { calls(trips, FLAGS, GET.merge(operation: "BRPOP"), io: ms) }

    assert_empty kinds(always(work(2), poll[1, 300]))
    assert_empty kinds(always(work(2), poll[12, 300]))
    assert_empty kinds(served(Array.new(60) { request(work(20), poll[1, _1 % 10 == 9 ? 900 : 1]) }))
  end

  test "it needs no counted request", on: :debian do
    assert_equal ["Backfill"], victims(finding_of("slow_call", script(work(1600), calls(8, CRM, FETCH, io: 2400), **JOB)))
    assert_equal ["A#slow"], victims(finding_of("slow_call", on_webrick("A#slow" => [work(50), calls(10, CRM, FETCH, io: 2000)])))
  end

  test "a script has one, but not for a quick call or for waiting for work", on: :debian do
    assert_equal "2.40 s: 3 calls of 800 ms to HTTP 10.0.3.7:443 (GET crm.test) on thread \"main\", 80% of its time",
                 finding(script(work(600), calls(3, CRM, FETCH, io: 2400)))["title"]
    assert_equal %w[slow_call], kinds(script(work(600), calls(15, [EACH, *COUNTS], QUERY, io: 1200)))
    assert_empty kinds(script(work(100), calls(1, CRM, FETCH, io: 200)))
    assert_empty kinds(script(work(600), calls(5, FLAGS, GET.merge(operation: "BRPOP"), io: 9000)))
    assert_empty kinds(script(calls(5, FLAGS.drop(1), GET, io: 9000), root: ["Sidekiq::Processor#run@/gems/sidekiq/processor.rb:1"]))
  end
end
