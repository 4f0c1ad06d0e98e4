# frozen_string_literal: true

require_relative "site"

class StoryTest < E2E::Test
  include E2E::Site

  test "a planted slow request has its phases in order, and the holders of its lock and of the GVL", **ON_BOTH do
    server = start_server(puma("planted.ru"), SERVICE_PORT: start_service.to_s)
    visit_planted # the first requests load code
    recorder = start_recording("-p", server.pid, *E2E::Processes::DEFAULTS)
    truth = visit_planted
    dozed = beside("/spin") { JSON.parse(get("/doze")) }
    wait_for_rest(server.pid)
    assert_success recorder.stop

    phases = assert_phases(truth, story_of(recorder, "GET /planted"))
    assert_equal(%w[sleep lock io], phases.values_at("nap", "take_lock", "fetch").map { |own| own.max_by { _1["ns"] }["state"] })
    assert_equal ["GET /hold", "hoard"], holder_of(phases["take_lock"])
    assert_equal ["GET /spin", "spin"], holder_of(assert_phases(dozed, story_of(recorder, "GET /doze"))["doze"])
  end

  private

  def visit_planted = beside("/hold") { JSON.parse(get("/planted")) }
  def beside(page) = Thread.new { get(page) }.then { |other| yield.tap { other.join } }
  def method_of(place) = place["method"][/Planted#(\w+)/, 1]
  def holder_of(phases) = phases.flat_map { _1["holders"] }.max_by { _1["ns"] }.then { [_1["endpoint"], method_of(_1)] }

  # Answers the two calls that the test makes. Returns its port.
  def start_service
    service = TCPServer.new("127.0.0.1", 0)
    Thread.new do
      2.times do
        client = service.accept
        client.gets("\r\n\r\n")
        sleep 0.18
        client.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        client.close
      end
    ensure
      service.close
    end
    service.addr[1]
  end

  def story_of(recorder, endpoint)
    id = summary_of(recorder)["slowest_requests"].find { _1["endpoint"] == endpoint }["id"]
    JSON.parse(rbperf("report", recorder.output, "--request", id, "-f", "json").stdout)["request"]
  end

  # A method can have several phases, such as a sleep and then a wait for the GVL. Returns them by method.
  def assert_phases(truth, story)
    runs = story["steps"].select { truth.key?(method_of(_1)) }.chunk { method_of(_1) }.to_a
    told = JSON.pretty_generate(story["steps"])

    assert_equal truth.keys, runs.map(&:first), told
    runs.each do |name, phases|
      assert_in_delta truth[name], phases.sum { _1["ns"] } / 1e9, [truth[name] / 10, 0.005].max, "#{name} in #{told}"
    end
    runs.to_h
  end
end
