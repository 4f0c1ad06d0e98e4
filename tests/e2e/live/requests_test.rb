# frozen_string_literal: true

require_relative "../helper"
require_relative "kiosk"
require_relative "tmux"

class LiveRequestsTest < E2E::Test
  include E2E::Kiosk
  include E2E::Tmux

  TIME = /~?[\d.]+ [num]?s|-/
  ROW = /^ *([\d.]+) +(>=|~)?([\d.]+) +(#{TIME}) +(#{TIME}) +(#{TIME})  ([^-\d ].*)/
  UNITS = { "s" => 1, "ms" => 1e-3, "us" => 1e-6, "ns" => 1e-9 }.freeze
  Row = Struct.new(:time, :mark, :rate, :p50, :p99, :queue)

  test "top shows the rates and latencies that the server measured", on: :debian do
    kiosk = start_kiosk
    top("-p", kiosk.pid)
    refute_match(/per sec|Requests/, see(/ 1 process, last /, /1-4 view/))
    press "w"
    kiosk.serve_a_rush(20)
    truth = kiosk.measured
    kiosk.kill
    text = see(/ENDED/, /\[1 Methods\]/)
    press "s"
    saved = E2E::Profile.new(path(see(/^Wrote /)[/^Wrote (\S+)/, 1]))

    assert_equal ["all requests", TEA, COFFEE].sort, rows(text).keys.sort, text
    rows(text).each do |name, row|
      expected = name == "all requests" ? truth : truth[name]

      assert_nil row.mark, text
      assert_in_delta expected.count / saved.seconds, row.rate, 0.051, text
      assert_within 100 * expected.durations.sum / saved.seconds, row.time, text, percent: 3
      assert_latency expected.percentile(50), row.p50, text
      assert_latency expected.percentile(99), row.p99, text
      assert_queue expected.mean_queue, row.queue, text
    end
    assert_equal truth.count, saved["requests"].total
    refute_includes saved.units, "kept_wall"

    press "5", "<"
    assert_equal rows(text), rows(see(/\[5 Requests\]/, /queue\*/))
    tmux "resize-window", "-x", 100, "-y", 12
    press "1"
    see(/ all requests\n +and 2 more, in view 5\n\[1 Methods\]/)
  end

  test "top marks a count that can miss some", on: :debian do
    target = start(*ruby.command("-e", "def tick = sleep(0.01); warn 'set'; loop { tick; sleep 0.01 }"))
    target.wait_for(/^set$/)
    top("-p", target.pid, "--endpoint-frame", "Object#tick")
    shown = rows(see(/all calls/, /endpoint  \(>= may miss some\)/))

    assert_equal({ "all calls" => [">=", nil], "Object#tick" => [">=", nil] }, shown.transform_values { |row| [row.mark, row.queue] })
  end

  test "snapshot shows the endpoint of each thread that has one, without BPF", on: :debian do
    kiosk = start_kiosk(threads: 5)
    connections = %w[/stuck /stuck /jammed /spinning].map { |page| kiosk.send_request(page) }
    truth = E2E.wait_until("four requests") { kiosk.stderr.scan(/^serving (\d+) (.*)/).then { |found| found if found.size == 4 } }
    snapshot = ->(*flags) { rbperf("snapshot", "-p", kiosk.pid, *flags, through: with_only(%w[CAP_SYS_PTRACE])).stdout }
    threads = JSON.parse(snapshot.call("--json"))["threads"]

    assert_equal(truth.to_h.transform_keys(&:to_i), threads.to_h { |thread| [thread["thread_id"], thread.fetch("endpoint")] }.compact)
    assert_operator threads.size, :>, 5
    text = E2E.wait_until("two threads to stand at one place") { snapshot.call[%r{.*^2 threads: sleep; endpoint GET /stuck$.*}m] }

    assert_match(%r{^#\d+ .* \(tid #{truth.rassoc("GET /jammed").first}\): .*; endpoint GET /jammed$}, text)
    assert_equal 3, text.scan("; endpoint ").size
  ensure
    connections&.each(&:close)
  end

  private

  def top(*args) = start_in_tmux(rbperf_path, "top", "--overhead", 100, *args)
  def seconds(text) = text.split.then { |number, unit| Float(number) * UNITS.fetch(unit) if unit }

  def rows(text)
    text.scan(ROW).to_h { |time, mark, rate, *times, name| [name, Row.new(Float(time), mark, Float(rate), *times.map { seconds(_1) })] }
  end
end
