# frozen_string_literal: true

require_relative "calls"

class CallHealthTest < E2E::Test
  include E2E::Calls

  POSTS = (1..20).map { |id| "/posts/#{id}" }.freeze

  { "postgresql" => %w[4.0], "sqlite3" => false, "mysql2" => false }.each do |client, ci|
    test "an API that makes two or three quick queries a request to #{client} has no findings", **ON_BOTH, ci: ci do
      server, = start_dependencies([client])
      puma = start_api
      visit(POSTS * 5, clients: 2)
      queued_ns = run_queue_ns(puma)
      recording = record_api(puma, flags: DEFAULTS) do
        Array.new(2) { Thread.new { POSTS.cycle(6) { |page| get(page) && sleep(rand * 0.02) } } }.each(&:join)
      end
      calls = recording.calls.select { _1["endpoint"] == "CallsController#show" && _1["dependency"] == server[:dependency] }

      assert_healthy recording, run_queue_ns(puma) - queued_ns
      assert_within recording.ledger.sum { _1["calls"] }, calls.sum { _1["count"] }, "statements", percent: estimated?(recording) ? 25 : 0
    end
  end

  test "--no-requests records no calls", on: :debian do
    start_dependencies(%w[sqlite3 redis socket])
    recording = record_script("script.rb", "exercise", 2, 1, flags: %w[--no-requests])

    refute_empty recording.ledger
    refute_empty recording.profile.wall.under("Client#sent")
    assert_empty recording.report.fetch("calls", [])
    assert_empty recording.profile.units.keys & %w[calls call_time kept_calls]
    assert_equal [nil], recording.profile.wall.values_of(:peer)
  end

  test "--no-probes counts the calls on sockets, and says that it did not count SQLite's", **ON_BOTH, ci: %w[debian] do
    start_dependencies(%w[sqlite3 redis])
    recording = record_script("script.rb", "exercise", 2, 1, flags: [*EXACT, "--no-probes"])

    assert_equal "no_probe", recording.profile.process_stat(recording.profile.wall.values_of(:pid).first, "calls_unseen")
    assert_match(/SQLite's\s+statements\s+are\s+not\s+counted/, recording.recorder.stderr)
    [recording.ledger, recording.calls].each { |rows| rows.reject! { _1["dependency"] == "sqlite" } }
    assert_counts_right recording
  end

  private

  # On a busy machine a lack of cores is a true finding, which the kernel's own figure must bear out.
  def assert_healthy(recording, queued_ns)
    starved, others = recording.report["findings"].partition { _1["kind"] == "cpu" }

    assert others.empty?, recording.recorder.stderr
    return assert_match(/^No findings/, recording.recorder.stderr) if starved.empty?

    assert_operator starved.first["lost_ns"], :<, 1.1 * queued_ns
  end

  def run_queue_ns(process) = Dir["/proc/#{process.pid}/task/*/schedstat"].sum { |file| Integer(File.read(file).split[1]) }
  def estimated?(recording) = recording.profile["calls"].values_of(:count_is).include?("estimate")
end
