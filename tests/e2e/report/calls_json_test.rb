# frozen_string_literal: true

require_relative "calling"

# Made-up calls in the JSON, and through filters and merges.
class CallsJsonTest < E2E::Test
  include Calling

  INDEX = [["Issues#index", "SELECT journals", 500, 800], ["Issues#index", "GET", 1000, 100]].freeze
  SHOW = [["Issues#show", "GET crm.test", 10, 600], ["Issues#show", "SELECT journals", 20, 50]].freeze
  ALL = (INDEX + SHOW).sort_by { -_1.last }.freeze

  test "there is an entry for each dependency, peer, operation, endpoint and place", on: :debian do
    assert_equal ALL, calls_of(tracker)
    assert_equal({ **QUERY.transform_keys(&:to_s), "endpoint" => "Issues#index", "count" => 500, "ns" => 800 * MS, "round_trips" => 500,
                   "place" => { "name" => "Comments.counts", "file" => "/app/comments.rb", "line" => 7 }, "requests" => 10, "idle" => false,
                   "call" => "ActiveRecord::Calculations#count", "statement" => nil, "statements" => [] }, summary_of(tracker)["calls"].first)
  end

  test "requests have their calls by dependency, and the same states as without", on: :debian do
    summary = summary_of(tracker)
    index, kept = summary.values_at("requests", "slowest_requests").map(&:first)

    assert_equal({ "postgres" => { "count" => 500, "ns" => 800 * MS }, "redis" => { "count" => 1000, "ns" => 100 * MS } }, index["dependencies"])
    assert_equal({ "postgres" => { "count" => 50, "ns" => 80 * MS }, "redis" => { "count" => 100, "ns" => 10 * MS } }, kept["dependencies"])
    assert_equal [700 * MS, 300 * MS], index["states"].values_at("io", "gvl_wait")
  end

  test "a profile from before calls has none, and does not say that its requests made none", on: :debian do
    summary = summary_of(Builder.write_example(path("old.pb.gz")))

    assert_equal [[], nil, nil], [summary["calls"], *summary.values_at("requests", "slowest_requests").map { _1.first.fetch("dependencies") }]
  end

  test "one line's statements, library calls and pipelines are one entry, and what is unknown is null", on: :debian do
    file = with_calls do |profile|
      call profile.builder, COUNTS, 3, { io: 5 }, statement: "SELECT 1", **QUERY
      call profile.builder, [COUNTS.first, "Relation#sum@/gems/relation.rb:1", LOG], 4, { io: 9 }, statement: "SELECT 2", count_is: "estimate", **QUERY
      [[40, 10], [6, 3]].each { |count, batch| call profile.builder, FLAGS, count, { io: 2 }, **GET, operation: "PIPELINE", batch: batch }
      call profile.builder, ["[lost]"], 0, { io: 1 }, dependency: "a later release's"
    end
    query, pipeline, lost = summary_of(file)["calls"]

    assert_equal [7, 14 * MS, "estimate", "Relation#sum", "SELECT 2"], query.values_at("count", "ns", "count_is", "call", "statement")
    assert_equal [["SELECT 2", 4, 9 * MS], ["SELECT 1", 3, 5 * MS]], query["statements"].map { _1.values_at("text", "count", "ns") }
    assert_equal [46, 6], pipeline.values_at("count", "round_trips")
    assert_equal ["other", 0, nil, nil, nil, nil, nil], lost.fetch_values("dependency", "count", "peer", "operation", "endpoint", "place", "requests")
  end

  test "no call is cut from the list", on: :debian do
    file = with_calls { |profile| (1..300).each { call profile.builder, ["Job#run@/app/job.rb:#{_1}", LOG], 1, { io: _1 }, **QUERY } }

    assert_equal 300.downto(1).to_a, summary_of(file)["calls"].map { _1["place"]["line"] }
  end

  test "waiting for work is idle, but never in a request", on: :debian do
    fetch = ["Sidekiq::Processor#run@/gems/sidekiq/processor.rb:1", "Sidekiq::BasicFetch#retrieve_work@/gems/sidekiq/fetch.rb:2", FLAGS.last]
    consumer = ["Bus::Reader#listen@/gems/bus/reader.rb:4", "Bus::Socket#ask@/gems/bus/socket.rb:1"]
    file = with_calls do |profile|
      call profile.builder, fetch, 5, { io: 9000 }, thread_name: "fetch", **GET, operation: "EVALSHA"
      call profile.builder, FLAGS, 1, { io: 8000 }, thread_name: "events", **GET, operation: "SUBSCRIBE"
      call profile.builder, [*consumer, "IO#write@<cfunc>:0"], 2, { io: 7000 }, thread_name: "bus", dependency: "other"
      spend profile.builder, 7, *consumer, WAIT, state: "io", thread: "bus"
      call profile.builder, FLAGS, 1, { io: 6000 }, endpoint: "Chat#poll", **GET, operation: "BRPOP"
      call profile.builder, COUNTS, 1, { io: 5000 }, thread_name: "main", **QUERY
      spend profile.builder, 5, *COUNTS, WAIT, state: "io"
    end

    assert_equal [true, true, true, false, false], summary_of(file)["calls"].map { _1["idle"] }
  end

  test "--endpoint, --pid and --focus keep exactly their calls, also through a file", on: :debian do
    { %w[--endpoint Issues#index] => INDEX, %w[--focus Crm] => SHOW.take(1),
      %w[--pid 11] => [["Issues#show", "GET crm.test", 4, 240], ["Issues#show", "SELECT journals", 8, 20]] }.each do |flags, expected|
      report(tracker, *flags, "-o", path("part.pb.gz"))

      assert_equal [expected, expected], [calls_of(tracker, *flags), calls_of(path("part.pb.gz"))], flags
    end
  end

  test "a filter that cannot divide calls leaves them out, and says so", on: :debian do
    file = tracker { spend _1, 1, "Cron#run@/app/cron.rb:1", state: "io", span_id: "ab", end_timestamp_ns: (Builder::START.to_i + 2) * SECOND }

    [%w[--state io], %w[--thread web], %w[--span ab], %w[--to 5s]].each do |flags|
      copy = rbperf("report", file, *flags, "-o", path("part.pb.gz"))

      assert_match(/Calls are left out/, copy.stderr)
      [summary_of(file, *flags), summary_of(path("part.pb.gz"))].each do |summary|
        assert_empty summary["calls"], flags
        assert_match(/calls are left out/, summary["notes"].join)
      end
    end
  end

  test "a script's calls can be filtered by their thread's name, but not by its id", on: :debian do
    file = with_calls do |profile|
      %w[main other].each { |name| call profile.builder, COUNTS, name.size, { io: 9 }, thread_name: name, **QUERY }
      spend profile.builder, 1, COUNTS.first
    end

    assert_equal [[nil, "SELECT journals", 4, 9]], calls_of(file, "--thread", "main")
    assert_match(/calls are left out/, summary_of(file, "--thread", "main".sum.to_s)["notes"].join)
  end

  test "a chosen request has only its own calls, in any format", on: :debian do
    assert_equal [["Issues#show", "GET crm.test", 1, 60], ["Issues#show", "SELECT journals", 2, 5]], calls_of(tracker, "--request", "2")
    assert_equal [50, 100], folded(tracker, "--request", "1", "--type", "calls").values.sort
    assert_equal 155 * MS, folded(tracker, "--slower-than", "0", "--type", "call_time").values.sum
  end

  test "a merge adds calls up, and one with a file from before calls has a lower bound", on: :debian do
    later = Builder::START + 60
    old = Builder.write(path("old.pb.gz"), start: later) { _1.request([Builder.step(9, "io", *COUNTS)], endpoint: "Issues#index") }
    mixed = summary_of(tracker, old)

    assert_equal ALL.map { |endpoint, operation, count, ms| [endpoint, operation, 2 * count, 2 * ms] }, calls_of(tracker, tracker("later.pb.gz", start: later))
    assert_equal [500, "lower_bound", nil], mixed["calls"].first.values_at("count", "count_is", "requests")
    assert_nil mixed["requests"].first.fetch("dependencies")
    assert_equal ["Only some of the files have calls to dependencies, so those are a lower bound."], mixed["notes"].grep(/call/)
  end
end
