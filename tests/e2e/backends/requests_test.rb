# frozen_string_literal: true

require_relative "backends"
require_relative "../live/kiosk"

class BackendRequestsTest < E2E::Test
  include E2E::Backends
  include E2E::Kiosk

  PROMTOOL = "#{E2E::CACHE}/prometheus/usr/bin/promtool".freeze
  DURATION = "rbperf_request_duration_seconds"
  OF_REQUESTS = %w[requests request_time queue_time kept_requests kept_wall kept_blame [request]
                   latency_ns count_is queue_is queue_ns kept_as request_id request_start_ns step_ns step_samples].freeze
  ECHOES = <<~RUBY
    server = TCPServer.new("127.0.0.1", 0)
    Thread.new { server.accept.then { |socket| socket.each_line { |line| sleep 0.03; socket.write(line) } } }
    socket = TCPSocket.new("127.0.0.1", server.addr[1])
    1.step { |round| socket.write("hello\n"); socket.gets; warn "set" if round == 20 }
  RUBY

  test "/metrics has what the servers measured, across an ended process and a reload", on: :debian do
    configure(HTTP)
    first, second = Array.new(2) { start_shop_kiosk }
    agent = start_agent
    wait_for_periods(1)
    first.serve_a_rush(10)
    earlier = first.measured
    first.kill
    before = metrics_with(agent, earlier.count)
    configure(HTTP, frequency: 49)
    agent.signal("HUP")
    agent.wait_for(/^Reloaded/)
    wait_for_periods(1)
    second.serve_a_rush(5)
    truth = Truth.new(earlier.requests + second.measured.requests)
    after = metrics_with(agent, truth.count)

    before.each { |series, value| assert_operator after.fetch(series), :>=, value, series if series.start_with?("rbperf_request_") }
    [TEA, COFFEE].each { |endpoint| assert_series truth[endpoint], after, endpoint }
    assert_operator states(after, TEA)["sleep"], :>, truth[TEA].count * 0.03
    assert_operator states(after, COFFEE)["running"], :>, 0.95 * truth[COFFEE].count * 0.02
    assert_equal %w[count_is endpoint kind le service_name state], after.keys.grep(/\Arbperf_request_/).join.scan(/(\w+)="/).flatten.uniq.sort
    File.write(path("metrics"), get(agent, "/metrics").body)
    assert_success execute(PROMTOOL, "check", "metrics", in: path("metrics")) if File.executable?(PROMTOOL)

    configure(HTTP, "endpoint_metrics = no\n", frequency: 49)
    agent.signal("HUP")
    E2E.wait_until("the second reload") { agent.stderr.scan(/^Reloaded/).size == 2 }
    refute_match(/endpoint=/, get(agent, "/metrics").body)
  end

  test "requests reach the directory whole, and no back end", on: :debian do
    servers = mock_all
    configure(HTTP, *servers.map { |server| output(server) }, period: "10m")
    kiosk = start_shop_kiosk
    agent = start_agent
    get(agent, "/debug/pprof/block")
    # Each pull cuts the period.
    pulls = %w[all profile wall].map { |route| Thread.new { get(agent, "/debug/pprof/#{route}?seconds=1").body } }
    kiosk.serve_a_rush(25)
    truth = kiosk.measured
    all, *views = [*pulls.map(&:value), get(agent, "/debug/pprof/block").body].map { |body| Mocks::Pprof.new(body).upload }
    periods = stop_agent(agent)
    report = JSON.parse(rbperf("report", path("profiles"), "-f", "json").stdout)

    assert_no_violations
    assert_equal({ TEA => truth[TEA].count, COFFEE => truth[COFFEE].count }, report["requests"].to_h { _1.values_at("name", "count") })
    assert_latency truth.durations.last, report["slowest_requests"].first["duration_ns"] / 1e9, "the slowest"
    assert_equal(periods["kept_requests"].sum { |sample| sample.labels[:latency_ns] }, periods["kept_wall"].total)
    assert_equal 10, periods["kept_requests"].where(endpoint: TEA, kept_as: /slowest|both/).total
    assert_includes words_in([all]), "kept_wall"
    [views, *servers.map(&:uploads)].each { |uploads| assert_empty words_in(uploads) & OF_REQUESTS }
    servers.each { |server| assert_equal [periods.cpu.total, periods.wall.total], [server.cpu.total, server.wall.total], server.class }
  end

  test "so do calls, and a back end has a wait's dependency without its peer", on: :debian do
    servers = mock_all
    configure(HTTP, *servers.map { |server| output(server) }, period: "10m")
    agent = start_agent
    client = start(*in_cgroup, *ruby.command("-rsocket", "-e", ECHOES), env: { "OTEL_SERVICE_NAME" => "shop" })
    client.wait_for(/^set$/)
    pulled = Mocks::Pprof.new(get(agent, "/debug/pprof/wall?seconds=1").body).upload
    periods = stop_agent(agent)

    assert_no_violations
    assert_operator periods["calls"].where(peer: /127\.0\.0\.1/).total, :>, 0
    assert_includes words_in([pulled]), "dependency"
    [[pulled], *servers.map(&:uploads)].each { |uploads| assert_empty words_in(uploads) & %w[calls call_time kept_calls peer call_ns] }
    servers.each { |server| assert_equal periods.wall.total, server.wall.total, server.class }
  end

  private

  def start_shop_kiosk = start_kiosk(through: in_cgroup, env: { "OTEL_SERVICE_NAME" => "shop" })
  def labels(endpoint) = %(service_name="shop",endpoint="#{endpoint}",kind="request",count_is="exact")

  # Their sample types, labels and frames.
  def words_in(uploads)
    samples = uploads.flat_map { |upload| upload.samples.values.flatten(1) }
    uploads.flat_map { |upload| upload.samples.keys } | samples.flat_map { |sample| sample.labels.keys.map(&:to_s) + sample.names }
  end

  def metrics_with(agent, count)
    E2E.wait_until("#{count} requests", limit: 20) do
      sleep 0.05
      metrics(agent).then { |all| all if all.sum { |series, value| series.start_with?("#{DURATION}_count") ? value : 0 } >= count }
    end
  end

  # The values of a family's series of the endpoint, by their last label.
  def by_label(metrics, family, endpoint)
    metrics.select { |series, _| series.start_with?("#{family}{#{labels(endpoint)},") }.transform_keys { |series| series[/"([^"]*)"\}\z/, 1] }
  end

  def states(metrics, endpoint) = by_label(metrics, "rbperf_request_state_seconds_total", endpoint)

  def assert_series(truth, metrics, endpoint)
    value = ->(name) { metrics.fetch("#{name}{#{labels(endpoint)}}") }
    buckets = by_label(metrics, "#{DURATION}_bucket", endpoint)

    assert_equal [truth.count] * 3, [value["#{DURATION}_count"], value["rbperf_request_queue_seconds_count"], buckets.delete("+Inf")]
    assert_latency truth.durations.sum / truth.count, value["#{DURATION}_sum"] / truth.count, endpoint
    assert_queue truth.mean_queue, value["rbperf_request_queue_seconds_sum"] / truth.count, endpoint
    assert_in_delta value["#{DURATION}_sum"], states(metrics, endpoint).values.sum, 1e-6
    assert_equal 15, buckets.size
    buckets.each do |bound, count|
      least, most = [0.97, 1.03].map { |factor| truth.durations.count { |seconds| seconds <= Float(bound) * factor } }
      assert_includes least..most, count, "#{endpoint} up to #{bound}"
    end
  end
end
