# frozen_string_literal: true

require_relative "calls"

class CallTimesTest < E2E::Test
  include E2E::Calls

  # SQLite computes with the GVL held, so it would be a hog to the others.
  ON_SOCKETS = EVERY.grep_v(/sqlite|dalli/) + %w[slow-dalli]
  SQLITE = %w[sqlite3 sequel-sqlite].freeze

  { "over TCP" => :tcp, "over unix sockets" => :unix }.each do |title, over|
    test "each server's time is its own, #{title}", **ON_BOTH, ci: false do
      start_dependencies(ON_SOCKETS, over: over)
      assert_times_right record_script("delays.rb", 6, flags: DEFAULTS)
    end

    test "also beside a thread that hogs the GVL, #{title}", **ON_BOTH, ci: over == :tcp ? %w[4.0] : %w[debian] do
      start_dependencies(ON_SOCKETS, over: over)
      assert_times_right record_script("delays.rb", 10, "hog", flags: DEFAULTS), hogged: true
    end
  end

  test "and in Puma's requests", **ON_BOTH, ci: false do
    start_dependencies(ON_SOCKETS)
    puma = start_api
    visit(%w[/wait]) # which connects
    assert_times_right(record_api(puma, flags: DEFAULTS) { visit(%w[/wait] * 3) })
  end

  # Its time comes from ticks, so a short run needs many.
  SQLITE.each do |client|
    test "#{client}'s time is that of its own clock", **ON_BOTH, ci: false do
      start_dependencies([client])
      assert_times_right record_script("delays.rb", 60, flags: DEFAULTS)
    end

    test "#{client}'s time leaves out the wait for a thread that hogs the GVL", **ON_BOTH, ci: client == "sqlite3" && :newest do
      start_dependencies([client])
      assert_times_right record_script("delays.rb", 4, "hog", flags: FAST), hogged: true
    end
  end

  private

  def assert_times_right(recording, hogged: false)
    slow = recording.ledger.select { |entry| entry["server_s"].positive? }
    wrong = slow.filter_map do |entry|
      seconds = calls_at(recording, entry).sum { _1["ns"] } / 1e9
      error = 100 * ((seconds / entry["server_s"]) - 1)
      line = format("%s: the server took %.3f s, the client %.3f s, rbperf %.3f s (%+.1f%%)",
                    line_of(entry).compact.join(" "), *entry.values_at("server_s", "client_s"), seconds, error)
      puts "      #{line}" if ENV["RBPERF_TEST_VERBOSE"]
      line if error.abs > 5
    end

    assert_equal @servers.map { _1[:peer] }.uniq.sort, slow.map { _1["peer"] }.uniq.sort
    assert_operator slow.sum { _1["client_s"] }, :>, 1.2 * slow.sum { _1["server_s"] }, "the hog had no effect" if hogged
    assert_no_differences "in their times", wrong
  end
end
