# frozen_string_literal: true

require_relative "site"

class RequestServersTest < E2E::Test
  include E2E::Site

  OLDER_KERNEL = { "RBPERF_KERNEL_LACKS" => "socket_tracepoints" }.freeze

  test "Puma's requests have their counts and times, over TCP with keep-alive", **ON_BOTH, ci: %w[debian] do
    assert_server_right "Puma", start_server(puma("rails.ru"))
  end

  test "so they have with a connection for each", **ON_BOTH, ci: false do
    assert_server_right "Puma", start_server(puma("rails.ru")), keep_alive: false
  end

  test "so they have over a unix socket", **ON_BOTH, ci: false do
    server = start_server(puma("rails.ru"))

    [true, false].each { |keep_alive| assert_server_right "Puma", server, over: :unix, keep_alive: keep_alive }
  end

  test "so they have over TLS", **ON_BOTH, ci: false do
    assert_success execute(*%w[openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site -keyout key -out cert])
    server = start_server(puma("rails.ru", "-b", "ssl://127.0.0.1:#{@tls_port = free_port}?key=key&cert=cert"))

    [true, false].each { |keep_alive| assert_server_right "Puma", server, over: :tls, keep_alive: keep_alive }
  end

  test "so they have in a cluster", **ON_BOTH, ci: false do
    profile = assert_server_right("Puma", start_server(puma("rails.ru", "-w", 2, "--preload"), workers: 2), times: 200, clients: 4, keep_alive: false)

    assert_equal witnessed_requests.map { |request| request["pid"] }.tally, profile["requests"].by(:pid)
  end

  test "so they have with a fiber for each", **ON_TODAY, ci: false do
    server = start_server(puma("rails.ru"), PUMA_FIBER_PER_REQUEST: "1")

    assert_requests_right record_visits(server, PAGES.merge("/enumerate" => "PagesController#enumerate"), 400).profile
  end

  test "so they have on a saturated Puma, where most of the latency is queueing", **ON_BOTH, ci: false do
    server = start_server(puma("rails.ru", threads: 2))

    [{ keep_alive: true }, { keep_alive: false }, { over: :unix, keep_alive: false }].each do |manner|
      profile = assert_server_right("Puma", server, times: 20, clients: 12, **manner)
      assert_operator profile["queue_time"].total, :>, 2 * profile["request_time"].total
    end
  end

  test "thousands of requests that never block are all counted, over TCP and a unix socket", **ON_BOTH do
    server = start_server(puma("rack.ru"), APP: "plain")

    %i[tcp unix].each { |over| assert_requests_right record_visits(server, PLAIN, 4000, over: over).profile }
  end

  test "with the hooks of an older kernel TCP is exact, and a unix socket is exact or marked", **ON_BOTH, ci: %w[debian] do
    server = start_server(puma("rack.ru"), APP: "plain")
    assert_requests_right record_visits(server, PLAIN, 4000, env: OLDER_KERNEL).profile
    recorder = record_visits(server, PLAIN, 500, over: :unix, env: OLDER_KERNEL, flags: ["--verbose"])
    requests = recorder.profile["requests"]
    next assert_counts_right(recorder.profile) if recorder.stderr.include?("The kernel has socket_fentry")

    assert_equal "unix_socket", recorder.profile.process_stat(server.pid, "requests_unseen")
    assert_all(requests, "a lower bound with no queue time") { _1.labels.values_at(:count_is, :queue_is) == %w[lower_bound unknown] }
    assert_operator requests.total, :<=, witnessed_requests.size
  end

  test "Unicorn's requests have their counts and times, also when it is saturated", **WITH_UNICORN, ci: false do
    server = start_server(unicorn("rails.ru"), workers: 2)

    assert_server_right "Unicorn", server
    assert_server_right "Unicorn", server, times: 20, clients: 12
  end

  test "Pitchfork's requests have their counts and times while it reforks", **ON_TODAY, ci: false do
    File.write(path("pitchfork.rb"), "#{File.read(workload("blog/pitchfork.rb"))}refork_after [220, 60, 60, false]\n") # after the warm-up
    command = gem_command("pitchfork", "-l", new_address, "-c", path("pitchfork.rb"), workload("site/rails.ru"))
    profile = assert_server_right("Pitchfork", start_server(command, workers: 2), times: 100)

    assert_operator profile["requests"].values_of(:pid).size, :>=, 4
  end

  test "Passenger's requests have their counts and times, and no queue time", on: :debian, ci: false do
    start_passenger
    worker = Struct.new(:pid).new(witnessed_requests.first["pid"])
    profile = record_visits(worker, PAGES, 100).profile

    assert_equal "Passenger", profile.process_stat(worker.pid, "server")
    assert_requests_right profile, queue: false
  end

  # Its agents leave the process group, and only it can end them.
  def before_teardown
    @passenger.tap { |server| server.signal("TERM") }.wait if @passenger&.running?
    super
  end

  private

  def assert_server_right(name, server, times: 400, **manner)
    record_visits(server, PAGES, times, **manner).profile.tap do |profile|
      assert_requests_right profile
      profile["requests"].values_of(:pid).each { |pid| assert_equal name, profile.process_stat(pid, "server") }
    end
  end

  # Returns once it has sent itself the request that starts its worker.
  def start_passenger
    flags = %w[--engine builtin --address 127.0.0.1 --disable-security-update-check --disable-anonymous-telemetry --no-install-runtime
               --no-compile-runtime --disable-turbocaching --max-pool-size 1 --spawn-method direct --environment production]
    command = gem_command("passenger", "start", *flags, "--port", @port = free_port, "--rackup", workload("site/rails.ru"))
    @passenger = start(*command, env: site_env)
    E2E.wait_until("Passenger to boot") { witnessed_requests.any? || !@passenger.running? }
    assert_predicate @passenger, :running?
  end
end
