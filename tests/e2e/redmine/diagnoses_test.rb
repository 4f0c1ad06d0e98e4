# frozen_string_literal: true

require_relative "../helper"
require_relative "redmine"

# The diagnoses of examples/redmine/README.md, each from one recording with the defaults.
class RedmineDiagnosesTest < E2E::Test
  include E2E::Redmine
  include E2E::Stacks

  SHOW = "IssuesController#show"
  INDEX = "IssuesController#index"
  SLOW_CALL_NS = 900e6 # of examples/redmine/crm.rb

  # Booting takes longer than a recording, so these share a server. One client never waits for the pool.
  test "an N+1, a slow query, a slow HTTP call and an exhausted pool are each found first", on: :debian do
    @puma = start_redmine("none", threads: 8, pool: 2)

    assert_n_plus_one_found seconds: 4
    assert_slow_query_found seconds: 4
    assert_http_tail_found seconds: 4
    assert_pool_found seconds: 5
  end

  { "100 queries a request are found at their line" => :assert_n_plus_one_found,
    "one slow query a request is found at its line" => :assert_slow_query_found,
    "the slowest requests are found to wait for an HTTP call, at its line" => :assert_http_tail_found }.each do |title, assertion|
    test title, on: :debian, ci: false do
      @puma = start_redmine("none")

      assert_requests_agree send(assertion, seconds: 20)
    end
  end

  test "eight threads are found to wait for two connections", on: :debian, ci: false do
    @puma = start_redmine("none", threads: 8, pool: 2)

    assert_pool_found seconds: 15
  end

  test "Redmine's own N+1 is found in its big page, also among ordinary ones", on: :debian, ci: false do
    @puma = start_redmine("none")
    ["big", [*["show"] * 20, "big"].join(",")].each do |pages|
      finding = first_finding("n_plus_one", record_redmine("none", seconds: 15, pages: pages))
      name, *place = culprit_of(finding)
      big = counts(SHOW, "link_sql").select { _1 > 100 }

      assert_equal ["ApplicationHelper#parse_redmine_links", "application_helper.rb", 1134], [name.split.last, *place]
      assert_within big.max, finding["calls_per_request"], "the queries of a request", percent: 7
    end
  end

  test "cheap round trips to Redis are counted, and are no slow call", on: :debian, ci: false do
    @puma = start_redmine("none")
    summary = record_redmine("redis", seconds: 10, pages: "show")
    row = summary["calls"].find { _1["dependency"] == "redis" && _1["operation"] == "GET" }

    assert_equal [100 * counts(SHOW, "redis").sum, 24], [row["count"], row["place"]["line"]]
    # Where Redis has to wait for a core, they are not cheap.
    assert_empty findings(summary).map { [_1["kind"], _1["dependency"]] } - [%w[n_plus_one redis]]
  end

  test "with one thread, requests are found to wait in the queue", on: :debian, ci: false do
    @puma = start_redmine("none", threads: 1)
    summary = record_redmine("none", seconds: 15, clients: 6, pages: "show")

    assert_within truth(SHOW, "queue").sum, first_finding("queue", summary)["lost_ns"], "the time lost in the queue", percent: 5
    assert_requests_agree summary
  end

  test "with nothing planted, there is no finding", on: :debian, ci: false do
    @puma = start_redmine("none")
    summary = record_redmine("none", seconds: 30, pages: "show,index")

    assert_empty findings(summary)
    assert_requests_agree summary
  end

  def before_teardown
    stop_redmine
    super
  end

  private

  def assert_n_plus_one_found(seconds:)
    record_redmine("nplus1", seconds: seconds, pages: at_least(5, "index")).tap do |summary|
      finding = first_finding("n_plus_one", summary)

      assert_equal ["Acme::Comments.counts", "acme.rb", 7], culprit_of(finding)
      assert_equal ["postgres", "SELECT journals", 100, 100 * counts(INDEX, "nplus1").sum],
                   finding.values_at("dependency", "operation", "calls_per_request", "calls")
      assert_loop_cost finding, truth(INDEX, "nplus1").sum
    end
  end

  # The plugin's clock also has the line's collections and its waits for a core, which the finding leaves out.
  def assert_loop_cost(finding, true_ns)
    line = @recorder.profile.wall.under("Acme::Comments.counts")
    left_out_ns = %w[gc runnable gvl_wait].sum { line.state(_1).total }

    assert_operator finding["lost_ns"], :>, finding["call_ns"]
    assert_operator (0.7 * (true_ns - left_out_ns))..(1.3 * true_ns), :cover?, finding["lost_ns"], "the time lost in the loop"
  end

  def assert_slow_query_found(seconds:)
    record_redmine("slowsql", seconds: seconds, pages: at_least(5, "index")).tap do |summary|
      finding = first_finding("slow_call", summary)

      assert_equal ["Acme::Comments.mentions", "acme.rb", 11], culprit_of(finding)
      assert_equal ["postgres", "SELECT journals", counts(INDEX, "slowsql").sum], finding.values_at("dependency", "operation", "calls")
      assert_within truth(INDEX, "slowsql").sum, finding["lost_ns"], "the time lost in the query", percent: 10
    end
  end

  def assert_http_tail_found(seconds:)
    record_redmine("http", seconds: seconds, pages: at_least(15, "show")).tap do |summary|
      finding = first_finding("tail", summary)

      assert_equal ["Acme::Crm.customer", "acme.rb", 17], culprit_of(finding)
      assert_equal ["http", "127.0.0.1:#{@redmine_port + 1}", SHOW], [*finding.values_at("dependency", "peer"), finding["victims"].first["endpoint"]]
      assert_match(/\bacme\.rb:17\b/, @recorder.stderr)
      assert_slowest_agrees summary["slowest_requests"].first
    end
  end

  def assert_pool_found(seconds:)
    finding = first_finding("pool", record_redmine("none", seconds: seconds, clients: 8, pages: "show"))

    assert_equal 2, finding["pool_size"]
    assert_within truth(SHOW, "pool_wait").sum, finding["lost_ns"], "the time lost to the pool", percent: 10
  end

  # A client asks for each of its pages, however busy the machine is.
  def at_least(count, page) = ([page] * count).join(",")

  def record_redmine(plant, seconds:, pages:, clients: 1)
    plant_in_redmine(plant)
    @recorder = start_recording("-p", @puma, *DEFAULTS)
    count = load_redmine(seconds, clients, pages)
    E2E.wait_until("the last request to end") { log.count { _1[1] == "request" } == count }
    assert_success @recorder.stop
    summary_of(@recorder)
  end

  # On a busy machine, a lack of cores is a true finding.
  def findings(summary) = summary["findings"].reject { _1["kind"] == "cpu" }
  def first_finding(kind, summary) = findings(summary).first.tap { assert_equal kind, _1&.fetch("kind"), @recorder.stderr }
  def culprit_of(finding) = finding["culprits"].first.then { [_1["name"], File.basename(_1["file"]), _1["line"]] }

  def log = File.readlines("#{DIRECTORY}/run/truth.log").map(&:split)

  # The nanoseconds that the plugin measured for each request of the endpoint, from the least.
  def truth(endpoint, what) = log.select { _1.first(2) == [endpoint, what] }.map { 1e9 * Float(_1[3]) }.sort

  def counts(endpoint, what) = log.select { _1.first(2) == [endpoint, what] }.map { Integer(_1[2]) }

  def assert_requests_agree(summary)
    assert_equal log.map(&:first).uniq.sort, summary["requests"].map { _1["name"] }.sort
    summary["requests"].each { |requests| assert_endpoint_agrees requests }
  end

  def assert_endpoint_agrees(requests)
    name = requests["name"]
    durations = truth(name, "request")
    queue_ns = truth(name, "queue").sum / durations.size

    assert_equal [durations.size, durations.size, nil], requests.values_at("count", "queue_count", "count_is"), name
    assert_within durations.sum, requests["total_ns"], "the time of #{name}", percent: 3
    assert_equal requests["total_ns"], requests["states"].values.sum, "the states of #{name}"
    [50, 99].each do |percentile|
      expected = durations[(durations.size * percentile / 100.0).ceil - 1]
      assert_within expected, requests["p#{percentile}_ns"], "p#{percentile} of #{name}", percent: 3
    end
    assert_in_delta queue_ns, requests["queue_ns"] / durations.size, [1e6, 0.05 * queue_ns].max, "the mean queue time of #{name}"
  end

  def assert_slowest_agrees(slowest)
    assert_within truth(SHOW, "request").last, slowest["duration_ns"], "the slowest request", percent: 3
    assert_operator slowest["states"]["io"], :>=, 0.97 * SLOW_CALL_NS
    assert_match(/Acme::Crm\.customer/, rbperf("report", "--request", slowest["id"], @recorder.output).stdout)
  end
end
