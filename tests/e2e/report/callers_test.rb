# frozen_string_literal: true

require_relative "calling"

# Whose made-up calls are: a script's threads, an unknown server's endpoints, and requests that were cut off.
class CallersTest < E2E::Test
  include Calling

  HTTP = ["Net::HTTP.get@/usr/lib/ruby/3.1.0/net/http.rb:1", "Net::HTTP#transport_request@/usr/lib/ruby/3.1.0/net/http.rb:2"].freeze
  SAVE = ["Callbacks#run_callbacks@/gems/callbacks.rb:1", LOG].freeze
  THREAD = "block in <main>@/app/run.rb:1"

  # A thread that does nothing but wait: in its method, the send and the wait under that, and in a sleep.
  THREADS = {
    "Net::HTTP" => [false, "crawl", HTTP, [*HTTP, WAIT], FETCH, 0],
    "a socket" => [false, "crawl", ["IO#write@<cfunc>:0"], ["IO#gets@<cfunc>:0"], { dependency: "other" }, 0],
    "a gem that selects" => [false, "crawl", SAVE, [*SAVE, "IO.select@<cfunc>:0"], QUERY, 0],
    "a polite crawler" => [false, "crawl", HTTP, [*HTTP, WAIT], FETCH, 1],
    "a reporter" => [true, "flush", HTTP, [*HTTP, WAIT], FETCH, 9],
    "a long poll" => [true, "watch_config", HTTP, [*HTTP, WAIT], FETCH, 0],
    "a fetcher" => [true, "fetch", FLAGS.drop(1), [*FLAGS.drop(1), "IO.select@<cfunc>:0"], GET.merge(operation: "BRPOP"), 0]
  }.freeze

  test "a script's quiet thread is busy in its calls, unless it waits for work or only reports", on: :debian do
    judged = THREADS.transform_values do |_, method, send, wait, labels, asleep|
      own = [THREAD, "Object##{method}@/app/run.rb:5"]
      summary = summary_of(with_calls(comments: ["#process.10.launched=1"]) do |profile|
        spend profile.builder, 0.8, *own, *wait, state: "io", thread: "worker"
        spend profile.builder, asleep, *own, "Kernel#sleep@<cfunc>:0", state: "sleep", thread: "worker"
        spend profile.builder, 0.8 + asleep, "<main>@/app/run.rb:9", "Thread#join@<cfunc>:0", state: "wait"
        call profile.builder, own + send, 2, { io: 800 }, thread_name: "worker", **labels
      end)
      [summary.dig("calls", 0, "idle"), summary.dig("threads", "states", "io").zero?].uniq
    end

    assert_equal THREADS.transform_values { _1.first(1) }, judged
  end

  test "a line under bin/ is the application's, unless it starts something else", on: :debian do
    lines = { [] => "/app/bin/sync", ["Net::HTTP.start@/usr/lib/ruby/3.1.0/net/http.rb:3"] => "/app/bin/sync",
              ["Faraday.get@/gems/a.rb:1"] => "/app/bin/sync", ["Thor::Base::ClassMethods#start@/gems/a.rb:1"] => "/gems/a.rb",
              ["Rake::Application#run@/gems/a.rb:1"] => "/gems/a.rb", ["Kernel#load@<cfunc>:0", "Tool.go@/gems/a.rb:1"] => "/gems/a.rb",
              ["Kernel#require@/gems/a.rb:1"] => "/gems/a.rb" }
    placed = lines.to_h do |frames, _|
      file = with_calls { call _1.builder, ["<main>@/app/bin/sync:2", *frames, *HTTP], 1, { io: 1500 }, thread_name: "main", **FETCH }
      [frames, summary_of(file).dig("calls", 0, "place", "file")]
    end

    assert_equal lines, placed
  end

  test "under an unknown server, an endpoint has its dependency's time, and --endpoint says why it has no calls", on: :debian do
    action = ["Server#run@/gems/server.rb:1", "ActionDispatch::Routing::RouteSet#call@/gems/routes.rb:1", *CRM]
    file = with_calls do |profile|
      spend profile.builder, 2, *action, WAIT, state: "io", thread: "web", endpoint: "Shop#buy", dependency: "http"
      spend profile.builder, 1, action.first, thread: "web"
      call profile.builder, action, 10, { io: 2000 }, thread_name: "web", **FETCH
    end

    assert_match(/^endpoint +busy s +cpu +http\nShop#buy +2\.00 +- +2\.00\nthread "web" +1\.00 +1\.00 +-$/, report(file))
    assert_match(/\ACalls have no endpoint here/, report(file, "--by", "call", "--endpoint", "Shop#buy"))
    assert_match(/\A10 calls/, report(file, "--by", "call", "--focus", "Crm.customer"))
  end

  test "requests that were cut off add no endpoint, and nothing to the calls of one request", on: :debian do
    stack = [Builder::SERVER, *CRM]
    [0, 3].each do |unnamed|
      file = with_calls do |profile|
        12.times { profile.request([Builder.step(80, "io", *CRM, WAIT)], calls: [Builder::Calls.new(stack, 8, { io: 80 }, FETCH)]) }
        call profile.builder, stack, 7, { io: 7 }, endpoint: "Shop#buy", repeats: 7, **FETCH
        call profile.builder, stack, unnamed, { io: 1 }, endpoint: "[other]", repeats: unnamed, **FETCH
      end

      assert_match(/ #{103 + unnamed} +8 .*\n +Shop#buy: Crm\.customer/, report(file, "--by", "call"))
      assert_match(/^Shop#buy +12 .* ms +8 +0\.96/, report(file))
    end
  end

  test "with no findings, the verdict names the calls that took much of the time", on: :debian do
    much, little = [30, 2].map do |ms|
      summary_of(with_calls do |profile|
        calls = [Builder::Calls.new([Builder::SERVER, *CRM], 1, { io: ms }, FETCH)]
        20.times { profile.request([Builder.step(40 - ms, "running", CRM.first), Builder.step(ms, "io", *CRM, WAIT)], calls: calls) }
      end)["verdict"]
    end

    assert_includes much, "Calls to http took 75% of the time at Crm.customer (crm.rb:17) in Net::HTTP#get."
    refute_includes little, "Calls"
  end
end
