# frozen_string_literal: true

require_relative "site"

class RequestDiagnosesTest < E2E::Test
  include E2E::Site

  HOME = { "/" => "HomeController#index" }.freeze
  SERVICE_S = 0.2

  test "a middleware's wait for a service is its request's time, and never idle", **ON_BOTH, ci: %w[debian] do
    server = start_server(puma("middleware_call.ru"), SERVICE_PORT: start_service(SERVICE_S))
    visit(HOME, 1)
    recorder = record_while(server) { visit(HOME, 5, clients: 3, keep_alive: false) }
    profile = recorder.profile
    summary = summary_of(recorder)
    verify_s = witnessed_times["verify"]["wall_s"]
    waiting = profile.wall.where(endpoint: "HomeController#index").under("TokenCheck#verify")

    assert_requests_right profile
    assert_seconds verify_s, waiting, percent: 10
    assert_share verify_s / request_seconds, waiting, of: profile["request_time"], points: 5
    assert_operator (0.97 * SERVICE_S * witnessed_requests.size)..verify_s, :cover?, profile["request_time"].state("io").seconds
    assert_within request_seconds, summary["threads"]["busy_ns"] / 1e9, "the busy time", percent: 10
    assert_equal %w[slow_call TokenCheck#verify], findings_of(summary).first
  end

  test "Unicorn's workers are idle between a trickle of requests", **WITH_UNICORN, ci: %w[debian] do
    server = start_server(unicorn("idle_workers.ru"), workers: 2, SERVICE_PORT: start_service(0.08))
    pages = { "/fast" => "GET /fast", "/users/7" => "GET /users/:id", "/report" => "GET /report" }
    visit(pages, 2)
    recorder = record_while(server) { (pages.to_a * 5).each { |page| visit([page], 1, clients: 1).then { sleep 0.1 } } }
    profile = recorder.profile
    summary = summary_of(recorder)

    assert_requests_right profile
    assert_seconds witnessed_times["profile"]["wall_s"], profile.wall.where(endpoint: "GET /users/:id").under("Api#profile").state("io"),
                   percent: 10
    assert_within request_seconds, summary["threads"]["busy_ns"] / 1e9, "the busy time", percent: 20
    assert_operator summary["threads"]["idle_ns"], :>, summary["threads"]["busy_ns"]
    assert_equal(witnessed_counts, summary["requests"].to_h { |entry| entry.values_at("name", "count") })
    assert_equal "GET /users/:id", summary["requests"].first["name"]
    assert_equal [%w[slow_call Api#profile]], findings_of(summary)
  end

  def before_teardown
    @service&.close
    super
  end

  private

  def findings_of(summary) = summary["findings"].map { |finding| [finding["kind"], finding.dig("culprits", 0, "name")] }
  def request_seconds = witnessed_requests.sum { |request| request["wall_s"] }

  # An HTTP service that takes so long to answer. Returns its port.
  def start_service(seconds)
    @service = TCPServer.new("127.0.0.1", 0)
    Thread.new do
      loop { Thread.new(@service.accept) { |peer| answer(peer, seconds) } }
    rescue IOError
      nil # the test is over
    end
    @service.addr[1].to_s
  end

  def answer(peer, seconds)
    peer.gets("\r\n\r\n")
    sleep seconds
    peer.write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
  ensure
    peer.close
  end
end
