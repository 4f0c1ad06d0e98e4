# frozen_string_literal: true

require "zlib"
require_relative "calls"
require_relative "../backends/backends"
require_relative "../live/tmux"

# The clients raise unless their servers got the secrets, and every output must show something else of the same calls.
class CallSecretsTest < E2E::Test
  include E2E::Calls
  include E2E::Backends
  include E2E::Tmux

  SECRETS = /zq81x|7391046|7\.391046/i
  PAGE = "/confide/zq81x-id?token=zq81x-query"
  OPERATION = "INSERT authors"
  MASKED = [/\ASELECT \? FROM authors\z/, /WHERE \(name LIKE (\?|\$1)\)/, /\AINSERT INTO .items. \(.name.\) VALUES \(\?\)/].freeze

  { "by default" => [], "with --sql" => %w[--sql] }.each do |title, flags|
    test "no secret is in a profile, its reports or the log #{title}", **ON_BOTH, ci: flags.empty? ? false : %w[debian] do
      start_dependencies(EVERY)
      recording = record_api(start_api, flags: ["-v", "--timeline", *flags]) { |recorder| confide_until_saved(recorder) }

      assert_equal @servers.map { _1[:dependency] }.uniq.sort, recording.calls.map { _1["dependency"] }.uniq.sort
      assert_statements recording.profile["calls"], flags
      assert_private recording.recorder.stderr, showing: "CallsController#confide"
      [recording.recorder.output, path("saved.partial")].each { |file| assert_private File.binread(file) }
      assert_private report("saved.partial", "-f", "json")
      assert_reports_private recording
    end

    test "nor in what the agent keeps, serves and sends #{title}", on: :debian, ci: flags.empty? do
      start_dependencies(%w[sqlite3 sequel-sqlite redis http socket])
      backends = mock_all
      configure(HTTP, *backends.map { |backend| output(backend) }, sql: flags.empty? ? "no" : "yes")
      start_api(through: in_cgroup)
      agent = start_agent("-v")
      wait_for_periods(1)
      pull = Thread.new { get(agent, "/debug/pprof/all?seconds=1").body }
      visit([PAGE]) while pull.alive?
      assert_private pull.value
      assert_private get(agent, "/metrics").body, showing: "CallsController#confide"
      periods = stop_agent(agent)

      assert_statements periods["calls"], flags
      assert_private agent.stderr, showing: "Profiling"
      assert_private Dir[path("profiles/**/*.pb.gz")].map { |file| Zlib.gunzip(File.binread(file)) }.join
      backends.each { |backend| assert_private backend.requests.map { unpacked(_1) }.join, showing: "CallsController#confide" }
    end
  end

  test "nor on the screen of top", on: :debian, ci: false do
    start_dependencies(%w[sqlite3 redis http socket])
    puma = start_api
    start_in_tmux(rbperf_path, "top", "--overhead", 100, "-p", puma.pid, columns: 200, lines: 80)
    see(/\[1 Methods\]/)
    visit([PAGE] * 20)
    screens = see(/CallsController#confide/)[/1-(\d) view/, 1].then { |last| ("1"..last).map { |key| press(key) && see(/\[#{key} /) } }
    press "s"

    assert_private screens.join, showing: "sqlite"
    assert_private File.binread(path(see(/^Wrote /)[/^Wrote (\S+)/, 1]))
  end

  private

  def report(*args) = rbperf("report", *args).tap { assert_success _1 }.then { _1.stdout.b + _1.stderr.b }

  def confide_until_saved(recorder)
    visit([PAGE] * 2, clients: 2)
    TCPSocket.open("127.0.0.1", @port) { |socket| socket.write("GET /no/route/zq81x?zq81x HTTP/1.0\r\n\r\n") && socket.read }
    partial = "#{recorder.output}.partial"
    E2E.wait_until("a checkpoint with the calls") do
      next if File.size?(partial) == File.size?(path("saved.partial"))

      FileUtils.cp(partial, path("saved.partial"))
      rbperf("report", "saved.partial", "-f", "json").stdout.include?(OPERATION)
    end
  end

  def assert_statements(calls, flags)
    statements = calls.values_of(:statement).compact
    return assert_empty(statements) if flags.empty?

    MASKED.each { |pattern| refute_empty statements.grep(pattern), "no #{pattern.inspect} among #{statements}" }
  end

  def assert_reports_private(recording)
    file = recording.recorder.output
    rbperf("report", "-f", "none").stderr[/one of: (.*)/, 1].split.each do |format|
      report(file, "-f", format, "-o", "as-#{format}")
      assert_private File.binread(path("as-#{format}")), showing: %w[json pprof].include?(format) ? OPERATION : "CallsController#confide"
    end
    assert_private report(file, "--all"), showing: "CallsController#confide"
    assert_private report(file, "--by", "call", "--all")
    assert_private report(file, "--type", "calls", "-f", "folded"), showing: "CallsController#confide"
    assert_private report(file, "--slower-than", 0), showing: "CallsController#confide"
    request = recording.report["slowest_requests"].find { _1["endpoint"] == "CallsController#confide" }
    %w[summary json].each { |format| assert_private report(file, "--request", request["id"], "--all", "-f", format), showing: "SELECT authors" }
  end

  def assert_private(bytes, showing: OPERATION)
    bytes = unzipped(bytes.b)
    assert bytes.include?(showing), "expected #{showing} in #{bytes[0, 3000].inspect}"
    assert_nil bytes[/.{0,80}#{SECRETS}.{0,80}/mo] if bytes.match?(SECRETS)
  end

  def unpacked(request) = [request.target, request.headers.inspect, request.body].map { unzipped(_1.b) }.join

  # The bytes, and then what each gzip stream in them holds.
  def unzipped(bytes)
    starts = bytes.enum_for(:scan, /\x1f\x8b\x08/n).map { Regexp.last_match.begin(0) }
    bytes + starts.map { |start| inflate(bytes[start..]) }.join
  end

  def inflate(bytes)
    Zlib::Inflate.new(Zlib::MAX_WBITS + 16).inflate(bytes)
  rescue Zlib::Error
    "".b # those three bytes were there by chance
  end
end
