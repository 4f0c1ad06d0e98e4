# frozen_string_literal: true

require_relative "serving"

class CapacityTest < E2E::Test
  include Serving

  SLEEP = "Kernel#sleep@<cfunc>:0"

  def waiting(count) = [[step(5, "running"), step(95, "sleep", SLEEP)]] * count
  def computing(count, **waits) = [[step(100 - waits.values.sum, "running"), *waits.map { |state, ms| step(ms, state.to_s) }]] * count
  def verdict(file) = summary_of(file).then { [_1["findings"].map { |finding| finding["kind"] }, *_1["capacity"].first.values_at("limit", "wanted_threads", "wanted_processes")] }

  test "workers that got no request count, by their loop or their name, and other threads do not", on: :debian do
    [[PUMA, "Puma", 1], [UNICORN, "Unicorn", 4], [SOLID_QUEUE, "Solid Queue", 1]].each do |server, name, processes|
      file = serve(waiting(40), server: server, used: 1) do |builder|
        spend builder, 10, "Puma::Reactor#select_loop@/gems/puma.rb:9", state: "io", thread: "puma reactor"
        spend builder, 10, PUMA.loop, state: "wait", thread: "puma ctl tp 001"
        spend builder, 1, ACTION, thread: "live-1", endpoint: "Shop#buy"
      end

      assert_equal [[name, 4, processes, 10]], summary_of(file)["capacity"].map { _1.values_at("server", "threads", "processes", "percent_in_use") }
    end
  end

  test "a queue asks for threads if the work waits, and for processes if it computes", on: :debian do
    assert_equal [%w[queue], "workers", 8, 1], verdict(serve(waiting(200), workers: 2, queue: 300))
    assert_equal [%w[queue], "workers", 8, 8], verdict(serve(waiting(200), workers: 2, queue: 300, server: UNICORN))
    assert_equal [%w[queue], "gvl", 6, 6], verdict(serve(computing(100, io: 20), workers: 1, queue: 500))
    text = report(path("server.pb.gz"))

    assert_includes text, "100 requests, 10 a second; Puma's 1 thread was 100% in use"
    assert_match(/^1\. QUEUE 50\.0 s waiting for a free thread: 500 ms a request, 83% .*try +more threads would gain little/m, text)
    assert_empty summary_of(path("server.pb.gz")).dig("findings", 0, "culprits")
    refute_includes text, "Capacity"
  end

  test "more threads are not advised while threads wait for a pool", on: :debian do
    assert_equal [%w[queue], "lock", nil, nil], verdict(serve(computing(200, wait: 90), workers: 2, queue: 300))
  end

  test "a queue and the wait that causes it are one finding", on: :debian do
    { gvl_wait: "gvl", runnable: "cpu" }.each do |state, kind|
      assert_equal [[kind], %w[queue]], [50, 300].map { kinds(serve(computing(400, state => 75), queue: _1)) }
    end
    assert_equal %w[lock], kinds(serve(computing(400, lock: 75), queue: 300))
  end

  test "a free thread's wait for the GVL is not also a queue", on: :debian do
    file = serve(waiting(60), queue: 100) do |builder|
      2.times { spend builder, 3, PUMA.loop, state: "gvl_wait", thread: format(PUMA.thread, _1) }
    end
    finding, *others = summary_of(file)["findings"]

    assert_equal ["gvl", "puma srv tp *", []], [finding["kind"], finding.dig("victims", 0, "thread"), others]
    assert_equal %w[queue], kinds(serve(waiting(60), queue: 100))
  end

  test "a request's wait for the GVL on the thread that takes it in asks for processes, and is no queue", on: :debian do
    file = serve(computing(60), queue: 100) do |builder|
      spend builder, 3, "Puma::Server#handle_servers@/gems/puma.rb:5", state: "gvl_wait", thread: "puma srv"
    end

    assert_equal [%w[gvl], "gvl", 8, 2], verdict(file)
  end

  test "a brief queue and a runner's polling are no shortage, and a burst of jobs is", on: :debian do
    assert_equal [[], nil, 3, 1], verdict(serve([[step(4, "sleep", SLEEP)]] * 2000, queue: 2))
    assert_equal [[], nil, 3, 1], verdict(serve(waiting(60), server: SOLID_QUEUE, queue: 500))
    burst = waiting(60).each_with_index.map { |steps, index| { steps: steps, queue: 25 * index } }

    assert_equal %w[queue], kinds(serve(burst, server: SOLID_QUEUE, span: 1500))
  end

  test "full workers are short though their queue cannot be seen", on: :debian do
    file = serve(waiting(400), server: UNICORN, queue: nil)

    assert_equal [[], "workers", nil, nil], verdict(file)
    assert_includes summary_of(file)["notes"], "Not measured: the time in a queue of 100% of the requests."
  end

  test "a filter that keeps a part of a process has no capacity", on: :debian do
    file = serve(waiting(200), workers: 2, queue: 300)

    assert_equal [1, 0], [%w[--pid 10], %w[--endpoint Shop#buy]].map { summary_of(file, *_1)["capacity"].size }
  end
end
