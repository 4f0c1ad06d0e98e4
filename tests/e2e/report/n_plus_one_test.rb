# frozen_string_literal: true

require_relative "call_findings"

# The finding `n_plus_one`, on made-up calls.
class NPlusOneTest < E2E::Test
  include CallFindings

  BATCHES = "ActiveRecord::Batches#%s@/gems/activerecord/batches.rb:1"
  FIND_EACH = ["Export#run@/app/export.rb:2", *%w[find_each find_in_batches in_batches].map { format(BATCHES, _1) }].freeze

  def loop_of(trips = 100, stack = COUNTS, labels = QUERY) = calls(trips, stack, labels, io: trips / 5r, after: { running: trips * 3 / 10r })

  test "it has the line, the calls and their cost with the client's", on: :debian do
    file = always(work(150), loop_of)
    found = finding(file)

    assert_equal ["n_plus_one", 2500 * MS, 1000 * MS, 5000, 50, 100], found.values_at("kind", "lost_ns", "call_ns", "calls", "requests", "calls_per_request")
    assert_equal QUERY.values, found.values_at("dependency", "peer", "operation")
    assert_equal ["Comments.counts", 7, "ActiveRecord::Calculations#count"], culprit(found)
    assert_equal [["Shop#buy", 2500 * MS]], found["victims"].map { _1.values_at("endpoint", "lost_ns") }
    assert_match(/ --by call --endpoint '?Shop#buy'?\z/, summary_of(file)["next"])
    assert_includes report(file), <<~TEXT
      1. N+1   2.50 s: 100 queries a request (SELECT journals) in Shop#buy, 25% of its time
         cause   Comments.counts (comments.rb:7) in ActiveRecord::Calculations#count
                 500 us a query: 40% in PostgreSQL 127.0.0.1:5432, and 60% in the client library
    TEXT
  end

  test "a few lookups, quick queries and a cheap loop are healthy", on: :debian do
    assert_empty kinds(always(work(60), calls(7, COUNTS, QUERY, io: 8, after: { running: 12 })))
    assert_empty kinds(always(work(1), *(1..3).map { calls(1, ["Api#show@/app/api.rb:#{_1}", *COUNTS.drop(1)], QUERY, io: 3) }))
    assert_empty kinds(always(work(83), calls(100, FLAGS, GET, io: 2, after: { running: 1 })))
  end

  test "what else a line does is no cost of its calls", on: :debian do
    render = ["Shop#list@/app/shop.rb:9", "Rendering#render@/gems/actionview/rendering.rb:1"]

    assert_empty kinds(always(work(80, "running", *render), calls(20, render + FLAGS.drop(1), GET, io: 2)))
  end

  test "waits for the GVL, a core or a lock neither make it nor hide it", on: :debian do
    %i[gvl_wait runnable lock gc].each do |state|
      refute_includes kinds(always(work(83), calls(100, FLAGS, GET, io: 3, after: { state => 100 }))), "n_plus_one"
      assert_equal 2500 * MS, finding_of("n_plus_one", always(work(150), work(600, state.to_s), loop_of))["lost_ns"]
    end
    found = finding_of("n_plus_one", always(work(50), calls(20, COUNTS, QUERY, io: 1, gvl_wait: 19, after: { gvl_wait: 100 })))

    assert_equal [1000 * MS, 5000 * MS], found.values_at("lost_ns", "gvl_wait_ns")
    assert_equal ["the line waited another 5.00 s for the GVL, 5.00 ms a query"], told(found, "also")
  end

  test "it is found in a few of an endpoint's requests, and is then no tail", on: :debian do
    page = "Page#notes@/app/page.rb:5"
    markup = %w[a b c].map { work(300, "running", page, "Note##{_1}@/app/note.rb:1") }
    requests = Array.new(100) do |index|
      index % 30 == 29 ? request(work(60), *markup, loop_of(600, [page, *COUNTS])) : request(work(60), loop_of(7, [page, *COUNTS]))
    end
    found = finding(served(requests))

    assert_equal ["n_plus_one", 900 * MS, 3, 600], found.values_at("kind", "lost_ns", "requests", "calls_per_request")
    assert_match(/600 queries a request \(SELECT journals\) in 3 of 100 Shop#buy requests, 24% of their time/, found["title"])
  end

  test "the calls of a request that was not counted do not add to those of the others", on: :debian do
    file = served([request(work(150), loop_of)] * 4) do |builder|
      builder.add(PUMA.loop, PUMA.request, ACTION, *COUNTS, calls: 100, call_time: 20 * MS, state: "io", repeats: 100, pid: 10, endpoint: "Shop#buy", **QUERY)
    end

    assert_equal [100, 5], finding(file).values_at("calls_per_request", "requests")
  end

  test "a tail with another cause is told beside it", on: :debian do
    requests = Array.new(50) { request(work(100), loop_of, *(_1 % 20 == 19 ? [calls(1, CRM, FETCH, io: 900)] : [])) }

    assert_equal %w[n_plus_one tail], kinds(served(requests))
  end

  test "one line is one finding, through any stacks and in any endpoints", on: :debian do
    through = ->(stacks, trips) { Array.new(stacks) { loop_of(trips, ["Page#part@/app/page.rb:#{_1}", *COUNTS]) } }

    [through[2, 50], through[25, 4], [*through[1, 96], loop_of(4)]].each do |parts|
      assert_equal [2500 * MS, 100], finding(always(work(150), *parts)).values_at("lost_ns", "calls_per_request")
    end
    either = served(through[2, 96].map { request(work(150), _1) } * 10)

    assert_equal [96, 20], finding(either).values_at("calls_per_request", "requests")
    found = finding(served(%w[A#a A#a B#b].map { request(work(150), loop_of, endpoint: _1) } * 10))

    assert_equal [["A#a", 1000 * MS], ["B#b", 500 * MS]], found["victims"].map { _1.values_at("endpoint", "lost_ns") }
  end

  test "calls are alike only with one operation and one statement", on: :debian do
    %i[operation statement].each do |label|
      assert_empty kinds(always(work(20), *Array.new(12) { loop_of(5, COUNTS, QUERY.merge(label => "SELECT t#{_1}")) }))
    end
    found = finding(always(work(20), loop_of(60, COUNTS, QUERY.merge(statement: "SELECT \e[2J?"))))

    assert_equal "SELECT \e[2J?", found["statement"]
    assert_match(/\ASELECT [^\e]+\z/, told(found, "cause").last)
  end

  test "a loop that saves is named by its writes, and costs its transactions too", on: :debian do
    parts = { "BEGIN" => 5, "INSERT posts" => 10, "COMMIT" => 40 }.map { |operation, ms| calls(30, COUNTS, QUERY.merge(operation: operation), io: ms) }
    found = finding(always(work(20), *parts, server: SOLID_QUEUE))

    assert_equal ["INSERT posts", 30, 2750 * MS], found.values_at("operation", "calls_per_request", "lost_ns")
    assert_match(/30 queries a job/, found["title"])
    assert_match(/insert_all/, told(found, "try").first)
  end

  test "a transaction around each write is part of its finding, also from another line", on: :debian do
    transaction = ["Import#row@/app/import.rb:4", "Transactions#transaction@/gems/activerecord/transactions.rb:1"]
    commits = calls(30, [*transaction, LOG], QUERY.merge(operation: "COMMIT"), io: 40)
    found = finding(always(work(20), commits, calls(30, transaction + COUNTS, QUERY.merge(operation: "INSERT posts"), io: 10)))

    assert_equal ["INSERT posts", 7, 2500 * MS], [found["operation"], culprit(found)[1], found["lost_ns"]]
    assert_match(/in one transaction/, told(finding(always(work(20), commits)), "try").first)
  end

  test "the advice fits what is called, and long calls that are many are no slow call", on: :debian do
    { [COUNTS, QUERY] => /preload/, [COUNTS, QUERY.merge(operation: "UPDATE posts")] => /update_all/, [FLAGS, GET] => /pipeline/,
      [CRM, FETCH] => /in parallel/ }.each do |(stack, labels), advice|
      found = finding(served([request(work(20), calls(12, stack, labels, io: 900))] * 10))

      assert_equal "n_plus_one", found["kind"]
      assert_match advice, told(found, "try").first
    end
  end

  test "batches are none, but a query for each of their rows is", on: :debian do
    block = "block in Export#run@/app/export.rb:3"
    sliced = ["Export#run@/app/export.rb:2", "Enumerable#each_slice@<cfunc>:0", EACH, block]

    [loop_of(40, [*FIND_EACH, LOG]), loop_of(40, [*FIND_EACH.values_at(0, 3), block, *COUNTS]), loop_of(40, sliced + COUNTS),
     loop_of(40, FLAGS, GET.merge(operation: "SCAN")), loop_of(40, FLAGS, GET.merge(operation: "PIPELINE", batch: 500)),
     calls(12, COUNTS, QUERY, io: 24, after: { running: 120 })].each { assert_empty kinds(always(work(20), _1)), _1.calls }
    [[*FIND_EACH, EACH, block], [*FIND_EACH, "block in #{FIND_EACH[1]}", block], [*sliced, EACH]].each do |stack|
      assert_equal %w[n_plus_one], kinds(always(work(20), loop_of(40, stack + COUNTS))), stack
    end
  end

  test "SQLite's time is on a CPU, and an estimated count says so", on: :debian do
    found = finding(always(work(20), calls(80, COUNTS, SQLITE, running: 6, runnable: 3, after: { running: 4 }), count_is: "estimate"))

    assert_equal ["sqlite", nil, 500 * MS], found.values_at("dependency", "peer", "lost_ns")
    assert_match(/: about 80 queries a request/, found["title"])
  end

  test "a script has one where it iterates, and not where it serves or polls", on: :debian do
    file = script(work(1000), loop_of(4000, [EACH, *COUNTS]))

    assert_equal "2.00 s: 4,000 queries (SELECT journals) on thread \"main\", 67% of its time", finding(file)["title"]
    assert_match(/ --by call\z/, summary_of(file)["next"])
    assert_equal %w[n_plus_one], kinds(script(work(1000), loop_of(4000, COUNTS.drop(1))))
    assert_empty kinds(script(work(1000), loop_of(4000, ["Kernel#loop@<cfunc>:0", "Api#handle@/app/api.rb:4", *COUNTS])))
    assert_empty kinds(script(work(9000, "sleep", "Kernel#sleep@<cfunc>:0"), loop_of(1000, [EACH, *COUNTS]), thread: "poller"))
    assert_empty kinds(script(work(20), loop_of(100, [EACH, *COUNTS])))
  end

  test "a launched script's `while` has one, unless the script serves", on: :debian do
    launched = { comments: ["#process.10.launched=1"] }
    parts = [work(1000, "running", "Arel::Visitors::Visitor#accept@/gems/arel.rb:1"), loop_of(4000)]

    assert_equal %w[n_plus_one], kinds(script(*parts, **launched))
    assert_empty kinds(script(*parts))
    assert_empty kinds(script(*parts, thread: "poller", **launched))
    assert_empty kinds(script(*parts, work(10, "io", "TCPServer#accept@<cfunc>:0"), **launched))
    assert_empty kinds(script(*parts, calls(5, FLAGS, GET.merge(operation: "BRPOP"), io: 10), **launched))
  end

  test "a job that outlasts the recording has one", on: :debian do
    assert_equal "2.00 s: 4,000 queries (SELECT journals) in Backfill, 67% of its time", finding(script(work(1000), loop_of(4000), **JOB))["title"]
    assert_empty kinds(script(work(9000), loop_of(1000), **JOB))
  end

  test "Rails on an unknown server has one, also in code that its actions share", on: :debian do
    list = ["A#list@/app/a.rb:2", EACH, *COUNTS]
    file = on_webrick("A#list" => [work(1000), loop_of(4000, list)], "A#show" => [work(100), loop_of(4000)])

    assert_equal "2.00 s: 4,000 queries (SELECT journals) in A#list, 67% of its time", finding(file)["title"]
    assert_match(/ --by call\z/, summary_of(file)["next"])
    shared = ->(ms) { on_webrick(%w[A#a A#b].to_h { [_1, [work(ms), loop_of(1000, list)]] }) }

    assert_equal "1.00 s: 2,000 queries (SELECT journals) on thread \"webrick\"", finding(shared[500])["title"]
    assert_empty kinds(shared[4000])
  end

  test "a few calls from a loop are one if they cost much", on: :debian do
    assert_equal ["n_plus_one", 8, 14_000 * MS], finding(always(work(5), calls(8, CRM, FETCH, io: 280))).values_at("kind", "calls_per_request", "lost_ns")
    assert_equal %w[slow_call], kinds(always(work(5), calls(3, CRM, FETCH, io: 240)))
    assert_empty kinds(always(work(5), calls(3, CRM, FETCH, io: 90)))
    assert_empty kinds(always(work(500), calls(4, CRM, FETCH, io: 140)))
    assert_empty kinds(always(work(5), *(1..4).map { calls(1, ["Api#show@/app/api.rb:#{_1}", *CRM], FETCH, io: 35) }))
  end

  test "the lines of one loop are one finding, which the costliest leads", on: :debian do
    lines = ->(iterator) { (1..6).map { loop_of(_1 == 4 ? 24 : 20, [*iterator, "block in Shop#list@/app/list.rb:#{_1}", *COUNTS.drop(1)]) } }
    found = finding(always(work(150), *lines[["Shop#list@/app/list.rb:9", EACH]]))

    assert_equal [3100 * MS, 24, 4], [*found.values_at("lost_ns", "calls_per_request"), culprit(found)[1]]
    assert_equal [1, 2, 3, 4, 5, 6], found["culprits"].map { _1["line"] }.sort
    assert_includes told(found, "cause"), "in the loop at Shop#list (list.rb:9)"
    assert_equal "1.50 s of it is at 3 more of the loop's lines", told(found, "also").last
    assert_equal 3100 * MS, finding(always(work(150), *lines[["ActionView::CollectionRenderer#render_collection@/gems/actionview/c.rb:1", EACH]]))["lost_ns"]
    assert_empty kinds(always(work(150), *lines[["Callbacks#run@/gems/activesupport/callbacks.rb:1", EACH]]))
  end

  test "a callback's queries are part of the loop that saves", on: :debian do
    create = ["Import#row@/app/import.rb:4", "Persistence#create!@/gems/activerecord/persistence.rb:1"]
    found = finding(always(work(20), loop_of(60, [*create, LOG], QUERY.merge(operation: "INSERT orders")), loop_of(40, create + COUNTS)))

    assert_equal ["INSERT orders", 2500 * MS], found.values_at("operation", "lost_ns")
    assert_equal ["1.00 s of it is for the loop's queries (SELECT journals) at Comments.counts (comments.rb:7)"], told(found, "also")
    assert_equal %w[n_plus_one n_plus_one], kinds(always(work(20), loop_of(60, [*create, LOG]), loop_of(40, create + FLAGS, GET)))
  end

  test "the title for an endpoint frame has one meaning of `call`", on: :debian do
    assert_match(/: 40 calls \(GET\) each time in Shop#buy,/, finding(always(work(20), loop_of(40, FLAGS, GET), frame: "[call]"))["title"])
  end

  test "a real server has its N+1 and its slow query, and none for its batches, its quick queries or its client", on: :debian do
    run = attach("lending_server.rb", 5, flags: DEFAULTS)
    found = summary_of(run.recorder.output)["findings"].reject { _1["kind"] == "cpu" }.sort_by { _1["kind"] }
    many, slow = found

    assert_equal %w[n_plus_one slow_call], found.map { _1["kind"] }
    assert_equal ["Shelf.titles", "sqlite", "SELECT authors", run.truth["books"]], [culprit(many).first, *many.values_at("dependency", "operation", "calls_per_request")]
    assert_equal ["Shelf.namesakes", "SELECT loans", 5], [culprit(slow).first, *slow.values_at("operation", "calls")]
    assert_equal ["GET /books", "GET /stats"], found.flat_map { _1["victims"] }.map { _1["endpoint"] }
  end
end
