# frozen_string_literal: true

require_relative "calls"

class CallCountsTest < E2E::Test
  include E2E::Calls

  test "a script's calls equal each library's and server's own counts, over TCP", **ON_BOTH, ci: %w[debian] do
    start_dependencies(EVERY)
    assert_counts_right record_script("script.rb", "exercise", 2, 3)
  end

  test "so do those of Puma's requests, over unix sockets", **ON_BOTH, ci: %w[3.4] do
    assert_api_right :unix
  end

  test "and over TCP", **ON_BOTH, ci: false do
    assert_api_right :tcp
  end

  test "and those of a worker that was forked meanwhile", **ON_BOTH, ci: false do
    start_dependencies(DATABASES)
    assert_counts_right record_script("worker.rb", 3)
  end

  test "and PostgreSQL's over TLS", **ON_BOTH, ci: false do
    start_dependencies(%w[postgresql sequel-postgres], over: :tls)
    assert_counts_right record_script("script.rb", "exercise", 5, 3)
  end

  test "and those of a database's gem with nothing above it", **ON_BOTH, ci: false do
    start_dependencies(DRIVERS)
    assert_counts_right record_script("script.rb", "exercise", 10, 2)
  end

  test "past the cost limit, counts are marked as estimates, and are near the truth", **ON_BOTH, ci: false do
    start_dependencies(%w[socket])
    recording = record_script("script.rb", "exercise", 25_000, 1, flags: %w[-F 99 --overhead 0.5])

    assert_includes recording.calls.map { _1["count_is"] }, "estimate"
    assert_within recording.ledger.sum { _1["calls"] }, recording.calls.sum { _1["count"] }, "calls", percent: 10
  end

  # With rounds enough for YJIT, which compiles a method at its 30th call.
  EVERY.each do |client|
    rubies = client.match?(/trilogy|redis-client/) ? { on: RUBIES, only: TODAY } : ON_BOTH

    test "#{client} alone has its counts, attached to one thread over a unix socket", **rubies, ci: false do
      start_dependencies([client], over: :unix)
      assert_counts_right record_script("script.rb", "exercise", 40, 1)
    end

    test "#{client} alone has its counts, from the launch of three threads", **rubies, ci: client == "postgresql" ? :newest : false do
      start_dependencies([client])
      assert_counts_right record_script("script.rb", "exercise", 12, 3, how: :launch)
    end
  end

  private

  def assert_api_right(over)
    start_dependencies(EVERY, over: over)
    recording = record_api(start_api) { visit(%w[/exercise] * 2, clients: 3) }

    assert_includes recording.ledger.map { _1["endpoint"] }, "CallsController#exercise"
    assert_counts_right recording
  end
end
