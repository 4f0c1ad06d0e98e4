# frozen_string_literal: true

require_relative "reporting"

class IdleTest < E2E::Test
  include Reporting

  POOL = ["Pool#work@/gems/pool.rb:1"].freeze
  LOOP = ["block in <main>@/app/run.rb:1"].freeze
  JOB = ["Job#perform@/app/job.rb:1"].freeze
  SERVER = ["block in Server#start@/gems/server.rb:1"].freeze
  CONDITION = ["Thread::ConditionVariable#wait@<cfunc>:0", "Thread::Mutex#sleep@<cfunc>:0"].freeze

  # A thread that works for a second under `work`, in an endpoint if it has one, and then waits for 4 s.
  WAITS = {
    "a server between requests" => [:idle, POOL + JOB, "Job", "io", *POOL, "IO#wait_readable@<cfunc>:0"],
    "the application's own runner between jobs" => [:idle, LOOP + JOB, "Job", "sleep", *LOOP, "Kernel#sleep@<cfunc>:0"],
    "a pool on its queue" => [:idle, LOOP + JOB, nil, "wait", *LOOP, "Thread::Queue#pop@<cfunc>:0"],
    "a pool on its condition" => [:idle, LOOP + JOB, nil, "wait", *LOOP, "Pool#next_job@/app/pool.rb:1", *CONDITION],
    "an unknown server in select" => [:idle, POOL + JOB, nil, "io", *POOL, "IO.select@<cfunc>:0"],
    "the application's own server in accept" => [:idle, LOOP + JOB, nil, "io", *LOOP, "TCPServer#accept@<cfunc>:0"],
    "a server that the application started" => [:idle, LOOP + JOB, nil, "io", *LOOP, *SERVER, "IO.select@<cfunc>:0"],
    "such a server from Ruby's own library" => [:idle, LOOP + JOB, nil, "io", *LOOP, "Server#run@/usr/lib/ruby/2.7.0/server.rb:1", "IO#wait_readable@<cfunc>:0"],
    "a client in select" => [:busy, LOOP + JOB, nil, "io", *LOOP, *SERVER, "Socket#read@/gems/client.rb:1", "IO.select@<cfunc>:0"],
    "a library that runs a program" => [:busy, LOOP + JOB, nil, "io", *LOOP, "Command#run@/gems/command.rb:1", "Kernel#system@<cfunc>:0"],
    "the application's own select" => [:busy, LOOP + JOB, nil, "io", *LOOP, "Import#run@/app/import.rb:1", "IO.select@<cfunc>:0"],
    "a script after its one job" => [:busy, LOOP + JOB, "Job", "sleep", *LOOP, "Supplier#poll@/app/run.rb:5", "Kernel#sleep@<cfunc>:0"],
    "a middleware's call" => [:busy, POOL + JOB, "Job", "io", *POOL, "Audit#call@/app/audit.rb:1", "IO#read@<cfunc>:0"],
    "a request of an unknown server on a future" => [:busy, POOL + JOB, nil, "wait", *POOL, *JOB, "Thread#value@<cfunc>:0"],
    "a condition that is no pool's" => [:busy, LOOP + JOB, nil, "wait", *LOOP, "Gate#enter@/app/gate.rb:1", *CONDITION],
    "a producer on a full queue" => [:busy, LOOP + JOB, nil, "wait", *LOOP, "Thread::SizedQueue#push@<cfunc>:0"],
    "a program that is a gem, on a socket" => [:busy, POOL, nil, "io", *POOL, "IO#read@<cfunc>:0"]
  }.freeze

  def activity(*args) = summary_of(*args)["threads"]["idle_ns"].zero? ? :busy : :idle

  test "a wait is idle only if it is for work, with or without a filter", on: :debian do
    judged = WAITS.transform_values do |_, work, endpoint, state, *stack|
      file = build do |builder|
        spend builder, 1, *work, thread: "worker", endpoint: endpoint
        spend builder, 4, *stack, thread: "worker", state: state
      end
      report(file, "--state", state, "-o", path("part.pb.gz"))
      [activity(file), activity(file, "--state", state), activity(path("part.pb.gz"))].uniq
    end

    assert_equal WAITS.transform_values { |row| row.first(1) }, judged
  end

  test "a known server's loop is idle even on a launched main thread, and a wait in its request never", on: :debian do
    worker = ["<main>@/app/run.rb:1", "Unicorn::HttpServer#worker_loop@/gems/unicorn.rb:1"]
    stacks = {
      worker => :idle,
      ["<main>@/app/run.rb:1", "Unicorn::HttpServer#join@/gems/unicorn.rb:1"] => :idle,
      [*worker, "Unicorn::HttpServer#process_client@/gems/unicorn.rb:2", "Auth#call@/gems/auth.rb:1"] => :busy,
      [*worker, "Hooks.after_fork@/app/hooks.rb:1", "Socket#read@/gems/client.rb:1"] => :busy
    }
    [[], ["#process.10.launched=1"]].product(stacks.to_a).each do |comments, (stack, expected)|
      assert_equal expected, activity(build(comments: comments) { spend _1, 4, *stack, "IO#wait_readable@<cfunc>:0", state: "io" }), stack
    end
  end

  test "a runner's polling is idle though a tracer gives it an endpoint", on: :debian do
    file = build { spend _1, 4, "Sidekiq::Processor#run@/gems/sidekiq.rb:1", "IO#wait_readable@<cfunc>:0", state: "io", endpoint: "sidekiq.job_fetch" }

    assert_equal [:idle, []], [activity(file), summary_of(file)["endpoints"]]
  end

  test "a background thread that does next to nothing is idle, and a launched command's main thread never", on: :debian do
    judged = [["timer", []], ["main", []], ["main", ["#process.10.launched=1"]]].map do |thread, comments|
      activity(build(comments: comments) do |builder|
        spend builder, 1, *JOB, thread: "worker"
        spend builder, 4, *LOOP, "Kernel#sleep@<cfunc>:0", thread: thread, state: "sleep"
      end)
    end

    assert_equal %i[idle idle busy], judged
  end

  test "such a thread is busy in a slow call of a client, and idle as it listens or waits its turn", on: :debian do
    judged = %w[Net::HTTP#request Redis#subscribe].map do |method|
      activity(build do |builder|
        spend builder, 1, *JOB, thread: "worker"
        spend builder, 1, *LOOP, thread: "other", state: "gvl_wait"
        spend builder, 4, *LOOP, "#{method}@/gems/client.rb:1", "IO#wait_readable@<cfunc>:0", thread: "other", state: "io"
      end)
    end

    assert_equal %i[busy idle], judged
  end

  test "a process with one thread is idle as a server without requests, and busy as a client that hangs", on: :debian do
    judged = [SERVER, ["Socket#read@/gems/client.rb:1"]].map do |library|
      activity(build { |builder| spend builder, 4, "<main>@/app/run.rb:1", *library, "IO.select@<cfunc>:0", state: "io" })
    end

    assert_equal %i[idle busy], judged
  end

  test "a launched command's main thread that waits for its workers does not hide their finding", on: :debian do
    file = build(comments: ["#process.10.launched=1"]) do |builder|
      spend builder, 10, *LOOP, "Thread#join@<cfunc>:0", state: "wait"
      spend builder, 7, *JOB, thread: "worker"
      spend builder, 3, *JOB, thread: "worker", state: "gvl_wait"
    end

    assert_equal %w[gvl], (summary_of(file)["findings"].map { |finding| finding["kind"] })
  end

  test "one job does not make a script's waits idle, nor does a filter", on: %w[debian], only: :debian? do
    run = launch("one_job_hides_waits.rb", 0.6)

    [[], %w[--focus poll]].each do |filter|
      assert_within run.truth["waited_s"], summary_of(run.recorder.output, *filter).dig("threads", "states", "sleep") / 1e9, filter, percent: 10
    end
    assert_match(/ sleep +Supplier#poll +one_job_hides_waits\.rb:\d+/, run.recorder.stderr)
    assert_equal 1, run.stat("launched")
  end

  test "a lock that is built on a ConditionVariable is a finding at the method that takes it", on: %w[debian] do
    run = attach("interlock.rb", 1)
    summary = summary_of(run.recorder.output)

    assert_equal ["lock", "Catalog#lookup"], [summary.dig("findings", 0, "kind"), summary.dig("findings", 0, "site", "name")]
    assert_within run.truth["wait_s"], summary.dig("findings", 0, "lost_ns") / 1e9, "the wait", percent: 10
    assert_equal 0, summary_of(run.recorder.output, "--thread", "spare").dig("threads", "states", "wait")
  end

  test "two threads that hold the GVL in one method share its finding", on: %w[debian] do
    run = attach("shared_holder.rb", 1.5)
    culprit = summary_of(run.recorder.output)["findings"].find { |finding| finding["kind"] == "gvl" }["culprits"].first
    shares = culprit["parties"].to_h { |party| [party["thread"], party["ns"].fdiv(culprit["ns"])] }

    assert_equal ["Report#render", nil], culprit.values_at("name", "thread")
    run.truth["share"].each { |name, share| assert_in_delta share, shares.fetch(name), 0.15 }
    assert_match(/on thread "export-.".*and\s+thread\s+"export-."/m, run.recorder.stderr)
  end
end
