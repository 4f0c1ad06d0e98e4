# frozen_string_literal: true

require_relative "../report/serving"

# The finding `pool`, on made-up profiles.
class PoolFindingTest < E2E::Test
  include Serving

  POOL = { pool: "ActiveRecord primary", pool_size: 1, pool_waiters: 3 }.freeze
  ASK = ["Setting.check@/app/setting.rb:5", "Pool#checkout@/gems/pool.rb:1"].freeze
  CALL = ["Crm.customer@/app/crm.rb:17", "Net::HTTP#get@/gems/http.rb:2", "IO#wait_readable@<cfunc>:0"].freeze

  def blame(builder, seconds, *stack, state: "io", **labels)
    builder.add(*stack, lock_blame: seconds * SECOND, pid: 10, state: state, victim_endpoint: "Shop#buy", **POOL, **labels)
  end

  def details(finding, role) = finding["details"].select { _1["role"] == role }.map { _1["text"] }
  def only_finding(file) = summary_of(file)["findings"].tap { assert_equal(%w[pool], _1.map { |each| each["kind"] }) }.first

  test "a pool is one finding, with its queue and its holder's slow call", on: :debian do
    pool = only_finding(serve([[step(300, "lock", *ASK), step(100, "io", *CALL)]] * 100, queue: 900, **POOL) do |builder|
      blame builder, 27, ACTION, *CALL, endpoint: "Shop#buy"
      blame builder, 3, "[unseen holder]", state: "unknown"
    end)

    assert_equal %(30.0 s waiting for ActiveRecord's pool "primary", 75% of the requests' time), pool["title"]
    assert_equal [30 * SECOND, 40 * SECOND, 1, 3], pool.values_at("lost_ns", "busy_ns", "pool_size", "most_waiters")
    assert_equal ["the pool is exhausted: 4 threads share 1 connection; up to 3 waited at once"], details(pool, "cause")
    assert_equal ["90% Crm.customer (crm.rb:17) for Shop#buy, mostly blocked on I/O in IO#wait_readable",
                  "10% not seen: [unseen holder]"], details(pool, "holder")
    assert_equal ["Setting.check", 5], pool["site"].values_at("name", "line")
    assert_match(/\Arequests in the queue meanwhile/, details(pool, "victim").last)
    assert_match(/database\.yml to 4, or make the holder quicker/, details(pool, "try").first)
  end

  test "waits that fall on a few requests are not also a tail", on: :debian do
    requests = Array.new(100) { [step(60, "running"), *([step(900, "lock", *ASK)] if _1 % 25 == 24)] }

    only_finding(serve(requests, **POOL) { blame _1, 3.6r, ACTION, *CALL })
  end

  test "waits that are too few for the finding make a tail and a story that name no lock", on: :debian do
    wait = step(300, "lock", *ASK, "ActiveRecord::ConnectionAdapters::ConnectionPool::Queue#wait_poll@/gems/queue.rb:1", "Monitor#wait@<cfunc>:0",
                holders: [[300, "Shop#sync", *CALL]])
    file = serve(Array.new(100) { [step(60, "running"), *([wait] if [49, 74, 99].include?(_1))] }, **POOL)
    tail = summary_of(file)["findings"].first

    assert_equal "tail", tail["kind"]
    assert_match(/waiting for a connection pool/, details(tail, "cause").first)
    refute_match(/lock/, tail["details"].to_s)
    assert_includes report(file, "--request", "50"), "connection held by Shop#sync"
  end

  test "a pool with now and then a short wait has no finding", on: :debian do
    requests = Array.new(400) { [step(20, "running"), *([step(5, "lock", *ASK)] if _1 % 10 == 9)] }

    assert_empty kinds(serve(requests, **POOL) { blame _1, 0.2r, ACTION, state: "running" })
  end

  test "holders that run Ruby all over need processes, and a lock beside the pool has its own finding", on: :debian do
    requests = [{ steps: [step(150, "lock", *ASK), step(50, "running")], **POOL }, [step(100, "lock"), step(10, "running")]] * 50
    pool, lock, *others = summary_of(serve(requests) do |builder|
      3.times { blame builder, 2.5r, ACTION, "View#part#{_1}@/app/view.rb:#{_1 + 1}", state: "running" }
      builder.add(ACTION, *CALL, lock_blame: 5 * SECOND, pid: 10, state: "io", victim_endpoint: "Shop#buy")
    end)["findings"]

    assert_equal [["pool", 7500 * MS], ["lock", 5 * SECOND]], [pool, lock, *others].map { _1.values_at("kind", "lost_ns") }
    assert_equal([%w[View#part0 View#part1 View#part2], %w[Crm.customer]], [pool, lock].map { |each| each["culprits"].map { _1["name"] }.sort })
    assert_match(/more processes\z/, details(pool, "try").first)
  end

  test "a pool of another library, with a hostile name and no size or blame, is told plainly", on: :debian do
    pool = only_finding(serve([[step(300, "lock", *ASK)]] * 50, pool: "Odd\e[2J", pool_size: -5))

    assert_match(/waiting for the pool "Odd[^\e]+", 100%/, pool["title"])
    assert_equal ["raise the pool's size to the number of threads"], details(pool, "try")
    refute pool.key?("pool_size")
  end

  test "a queue behind a pool that takes a third of the time is that pool's, and without the pool it is a queue", on: :debian do
    file = serve([[step(140, "lock", *ASK), step(260, "io", *CALL)]] * 100, queue: 300, **POOL) { blame _1, 14, ACTION, *CALL, endpoint: "Shop#buy" }
    pool = only_finding(file)

    assert_match(/\Arequests in the queue meanwhile/, details(pool, "victim").last)
    assert_equal "try", pool["details"].last["role"]
    assert_match(/\Amore threads alone would gain little, as 35% .* connection pool/, summary_of(file).dig("capacity", 0, "advice"))
    assert_includes kinds(serve([[step(400, "io", *CALL)]] * 25, queue: 300, workers: 1)), "queue"
  end

  test "more threads are advised only with a larger pool, if any request waited for it", on: :debian do
    file = serve([[step(20, "lock", *ASK), step(380, "io", *CALL)]] * 100, queue: 300, **POOL)

    assert_match(/\Amore threads would help if the connection pool grows/, summary_of(file).dig("capacity", 0, "advice"))
  end
end
