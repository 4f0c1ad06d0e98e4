# frozen_string_literal: true

require_relative "dependencies"
require_relative "../workloads/lib/visitor"

module E2E
  # Records workloads/calls, and compares the `calls` of the JSON report with its ledger and with the servers' own counts.
  module Calls
    include Dependencies

    ON_BOTH = { on: ["debian", *RUBIES], only: DEBIAN_OR_TODAY }.freeze
    # The users' rate of ticks, so that few calls get one; but no cost limit, under which counts become estimates.
    EXACT = %w[-F 99].freeze
    # A client's greeting is traffic that the workload did not ask for.
    GREETING = /Calls#connect\z/
    GREETINGS = %w[PING HELLO CLIENT].freeze

    Recording = Struct.new(:recorder, :ledger, :counted, :report) do
      def calls = report.fetch("calls")
      def profile = recorder.profile
    end

    def calls_env = { "CLIENTS" => JSON.generate(@servers), "RAILS_ENV" => "production", **clients_env }

    # `how` is :attach or :launch.
    def record_script(name, *args, how: :attach, flags: EXACT)
      recording { send(how, "calls/#{name}", *args, flags: flags, env: calls_env).then { |run| [run.recorder, run.truth["calls"]] } }
    end

    def start_api(env: {}, through: [])
      command = gem_command("puma", "-b", "tcp://127.0.0.1:#{@port = free_port}", "-t", "4:4", workload("calls/api.ru"))
      start(*through, *command, env: calls_env.merge(env)).tap do |puma|
        E2E.wait_until("Puma to boot") { puma.stdout.include?("Use Ctrl-C") || !puma.running? }
        assert puma.running?, -> { puma.stderr.lines.first(3).join }
      end
    end

    def record_api(puma, flags: EXACT)
      take_ledger
      recording do
        recorder = start_recording("-p", puma.pid, *flags)
        yield recorder
        ledger = take_ledger
        assert_success recorder.stop
        [recorder, ledger]
      end
    end

    def visit(pages, clients: 1)
      visitors = Array.new(clients) { Thread.new { Visitor.new(keep_alive: true) { TCPSocket.new("127.0.0.1", @port) }.visit(pages) } }
      assert_equal [200], visitors.flat_map(&:value).uniq
    end

    def assert_counts_right(recording)
      refute_empty recording.ledger
      assert_equal [nil], recording.profile["calls"].values_of(:count_is)
      assert_equal 0, recording.profile.stat("lost_calls")
      assert_no_differences "by line and operation", by_line(recording) + by_operation(recording) + by_server(recording)
    end

    # The rows of the report's calls that are like this entry of the ledger.
    def calls_at(recording, entry) = recording.calls.select { |call| line_of(call) == line_of(entry) }

    private

    def take_ledger = JSON.parse(Net::HTTP.start("127.0.0.1", @port, nil) { |http| http.get("/ledger").body })

    def recording
      before = servers_counts
      recorder, ledger = yield
      counted = servers_counts.to_h { |key, count| [key, count - before.fetch(key, 0)] }
      Recording.new(recorder, ledger, counted, summary_of(recorder))
    end

    def line_of(row)
      place = row["place"].is_a?(Hash) ? "#{File.basename(row["place"]["file"].to_s)}:#{row["place"]["line"]}" : row["place"]
      [*row.values_at("dependency", "peer", "endpoint"), place]
    end

    def asked_for(recording) = recording.calls.reject { |call| !call["dependency"].match?(/sql|postgres/) && call.dig("place", "name")&.match?(GREETING) }
    def sums(rows, column, &key) = rows.group_by(&key).transform_values { |group| group.sum { _1[column] } }

    def by_line(recording) = differences(sums(recording.ledger, "calls") { line_of(_1) }, sums(asked_for(recording), "count") { line_of(_1) })

    def by_operation(recording)
      key = ->(row) { [*line_of(row), row["operation"]] }
      truth = sums(recording.ledger.select { _1["operation"] }, "calls", &key)
      # Where a line also has statements of any operation, those may be of the same one.
      mixed = recording.ledger.reject { _1["operation"] }.map { line_of(_1) }
      recorded = sums(recording.calls, "count", &key).slice(*truth.keys)
      differences(truth, recorded.to_h { |name, count| [name, mixed.include?(name[0..-2]) ? [count, truth[name]].min : count] })
    end

    # Redis counts each command of a pipeline, as rbperf does. Memcached counts each key of get_multi's one call.
    def by_server(recording)
      recording.counted.group_by { |(peer, _), _| peer }.flat_map do |peer, counts|
        calls = asked_for(recording).select { _1["peer"] == peer }
        truth = counts.to_h.transform_keys(&:last).except(*GREETINGS)
        truth["GET"] -= 2 * recording.ledger.select { _1["peer"] == peer && !_1["operation"] }.sum { _1["calls"] } if truth.key?("TOUCH")
        recorded = sums(calls, "count") { _1["operation"].to_s.split.first }
        alone = truth.except("INCR", "MULTI", "EXEC", *("GET" if truth.key?("TOUCH")))
        differences({ "in all" => truth.values.sum, **alone }, { "in all" => recorded.values.sum, **recorded.slice(*alone.keys) })
          .map { |line| "the server at #{peer}, #{line}" }
      end
    end

    def differences(truth, recorded)
      (truth.keys | recorded.keys).filter_map do |key|
        expected, actual = truth.fetch(key, 0), recorded.fetch(key, 0)
        "#{Array(key).compact.join(" ")}: expected #{expected}, got #{actual}" if expected != actual
      end
    end

    def assert_no_differences(what, lines) = assert(lines.empty?, -> { "the calls are wrong #{what}:\n#{lines.join("\n")}" })
  end
end
