# frozen_string_literal: true

require_relative "reporting"
require_relative "request_builder"

# How `report --request` joins made-up steps into phases, and what it says of them.
class PhasesTest < E2E::Test
  include Reporting

  MS = E2E::RequestBuilder::MS
  QUERY = %w[Relation#count@/gems/activerecord/calculations.rb:90 PG#exec@/gems/pg.so:0].freeze

  test "steps that differ only inside a library are one phase, named by the application's line and its call", on: :debian do
    phases = story([step(40, "io", line(3), QUERY[0], "A#a@/gems/a.rb:1"), step(60, "io", line(3), *QUERY), step(50, "running", line(4))])["steps"]

    assert_equal([[0, 100 * MS, "io", "Shop#buy", "/app/shop.rb", 3, "Relation#count", 2], [100 * MS, 50 * MS, "running", "Shop#buy", "/app/shop.rb", 4, nil, 5]],
                 phases.map { _1.values_at("start_ns", "ns", "state", "method", "file", "line", "call", "samples") })
  end

  test "a gem's method names a phase only if its stack has no application frame", on: :debian do
    assert_equal([%w[Relation#count PG#exec]], story([step(50, "io", *QUERY)])["steps"].map { _1.values_at("method", "call") })
  end

  test "a loop is one phase, however long its rounds are, and what is beside it stays apart", on: :debian do
    [[3, 100], [25, 10], [90, 1]].each do |rounds, ms|
      loop = [step(ms, "running", line(5)), step(ms, "io", line(6), *QUERY)] * rounds
      assert_equal [30, 2 * rounds * ms, 40], lengths([step(30, "sleep", line(1)), *loop, step(40, "sleep", line(9))]), "#{rounds} rounds"
    end
  end

  test "a loop of queries is one phase even if no tick hit the time between them", on: :debian do
    assert_equal [400, 50], lengths(([step(5, "io", line(6), *QUERY), step(5, "running")] * 39) + [step(10, "io", line(6), *QUERY), step(50, "sleep", line(9))])
  end

  test "a long call that only one round of a loop makes is a phase of its own", on: :debian do
    rounds = [step(10, "running", line(5)), step(10, "io", line(6), *QUERY)] * 10

    assert_equal [200, 300, 200], lengths([*rounds, step(300, "sleep", line(7)), *rounds])
  end

  test "one helper that is called from several lines makes no loop", on: :debian do
    steps = (1..6).map { |at| at.odd? ? step(100, "running", line(at), "Util.burn@/app/util.rb:2") : step(50, "sleep", line(at), "Util.nap@/app/util.rb:6") }

    assert_equal [100, 50] * 3, lengths(steps)
  end

  test "another fiber's stack in the middle of a request makes no loop", on: :debian do
    fiber = step(10, "running", "block in Feed#rows@/app/feed.rb:3")
    outer = "Auth#call@/app/auth.rb:2"
    steps = [step(100, "running", outer, line(1)), step(200, "sleep", outer, line(2)), fiber, step(150, "io", outer, line(3))]

    assert_equal [100, 200, 10, 150], lengths(steps)
  end

  test "a stray tick, a wait for a core and a moment's wait do not break up a method's phase", on: :debian do
    work = ->(ms, at, state = "running") { step(ms, state, line(1), "Report#parse@/app/report.rb:#{at}") }
    steps = [step(20, "running"), work[50, 5], work[30, 5, "runnable"], work[40, 5], work[10, 6],
             step(200, "sleep", line(2)), step(8, "runnable", line(2)), step(1, "gvl_wait", line(2)), step(300, "io", line(3))]

    assert_equal [150, 209, 300], lengths(steps)
  end

  test "short phases of a long request stay apart while there is room", on: :debian do
    assert_equal [40, 30, 20, 9000], lengths([step(40, "running", line(1)), step(30, "sleep", line(2)), step(20, "lock", line(3)), step(9000, "io", line(4))])
  end

  test "any number of steps fits on a screen, adds up, and leaves a long call exact; --all has each", on: :debian do
    [200, 520].each do |count|
      steps = (1..count).map { |at| step(10, at.even? ? "lock" : "io", line(at), holders: [[5, "Other#run#{at}", "Other#run@/app/other.rb:#{at}"]]) }
      steps[100] = step(5000, "sleep", line(0)) if count == 200
      file = made(steps)
      text = report(file, "--request", 7)
      lengths = summary_of(file, "--request", 7).dig("request", "steps").map { _1["ns"] / MS }

      assert_operator text.lines.size, :<=, 60
      assert_operator text.lines.grep_v(/\ANext/).map { _1.chomp.size }.max, :<=, 100
      assert_equal steps.sum(&:ms), lengths.sum
      assert_includes lengths, 5000 if count == 200
      assert_equal steps.map { _1.ms * MS }, summary_of(file, "--request", 7, "--all").dig("request", "steps").map { _1["ns"] }
    end
  end

  test "the text has the request, its queue, its phases, a lock's holder and what it rests on", on: :debian do
    assert_equal <<~TEXT, report(example, "--request", 7, env: { "TZ" => "UTC" }).sub(/\nNext: .*/m, "")
      Request 7: Shop#buy
      Began 2023-11-14 22:13:20.000 in PID 10, thread web
      Trace #{"ab" * 16}
      Took 700 ms, 69.4 times its endpoint's median of 10.1 ms
      By state: running 200 ms, lock 100 ms, io 301 ms, sleep 99.0 ms

         start   length  state     where
                10.0 ms  queue     before it began
             0   500 ms  mixed     Shop#buy (shop.rb:4) in PG#exec
                   300 ms  io        Shop#buy (shop.rb:4) in PG#exec
                   200 ms  running   Shop#buy (shop.rb:3)
        500 ms   100 ms  lock      Shop#buy (shop.rb:5) in Mutex#lock
                  90.0 ms  lock held by Shop#restock: Stock#count (stock.rb:9)
        600 ms  99.0 ms  sleep     Shop#buy (shop.rb:6)
                1.00 ms  io        brief moments all through it (no stack)

      This rests on 32 samples; 1.00 ms (0%) has no stack. --all has its 23 steps.
    TEXT
  end

  test "the JSON has the fixed keys, and the holders of a wait", on: :debian do
    request = summary_of(example, "--request", 7)["request"]

    assert_equal [7, "Shop#buy", 1_700_000_000 * SECOND, 700 * MS, 10 * MS, "ab" * 16, 32],
                 request.values_at("id", "endpoint", "start_ns", "duration_ns", "queue_ns", "trace_id", "samples")
    assert_equal 700 * MS, request["states"].values.sum
    assert_equal([[], [["Shop#restock", "Stock#count", 9, 90 * MS]], [], []],
                 request["steps"].map { |phase| phase["holders"].map { _1.values_at("endpoint", "method", "line", "ns") } })
  end

  test "names from the target stay text", on: :debian do
    odd = "A\e[2J#b\n"
    file = E2E::RequestBuilder.write(path("odd.pb.gz")) do |profile|
      wait = step(50, "lock", "#{odd}@/app/#{odd}:1", "#{odd * 20}@/gems/a.rb:1", holders: [[50, odd, "#{odd}@/app/b.rb:1"]])
      [7, 8].each { |id| profile.request([wait], id: id, endpoint: odd, thread: odd) }
    end

    [%w[--request 7], %w[--slower-than 0]].each { |flags| refute_match(/\e|b\n/, report(file, *flags)) }
  end

  private

  def step(...) = E2E::RequestBuilder.step(...)
  def line(number) = "Shop#buy@/app/shop.rb:#{number}"
  def example = E2E::RequestBuilder.write_example(path("example.pb.gz"))
  def made(steps) = E2E::RequestBuilder.write(path("made.pb.gz")) { |profile| profile.request(steps, id: 7) }
  def story(steps) = summary_of(made(steps), "--request", 7)["request"]
  def lengths(steps) = story(steps)["steps"].map { _1["ns"] / MS }
end
