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

  test "the slowest requests are found to wait for an HTTP call, at its line", on: :debian, ci: false do
    summary = record_redmine("http", seconds: 30, clients: 1, pages: "show")
    finding = findings(summary).first or flunk "no finding"

    assert_equal "tail", finding["kind"]
    assert_equal ["Acme::Crm.customer", "acme.rb", 17], culprit_of(finding)
    assert_equal SHOW, finding["victims"].first["endpoint"]
    assert_match(/\bacme\.rb:17\b/, @recorder.stderr)
    assert_requests_agree summary
    assert_slowest_agrees summary["slowest_requests"].first
  end

  test "one slow query a request is found at its line", on: :debian, ci: false do
    summary = record_redmine("slowsql", seconds: 15, clients: 1, pages: "index")
    finding = findings(summary).first or flunk "no finding"

    assert_equal "slow_call", finding["kind"]
    assert_equal ["Acme::Comments.mentions", "acme.rb", 11], culprit_of(finding)
    assert_within truth(INDEX, "slowsql").sum, finding["lost_ns"], "the time lost in the query", percent: 10
    assert_requests_agree summary
  end

  test "with one thread, requests are found to wait in the queue", on: :debian, ci: false do
    summary = record_redmine("none", threads: 1, seconds: 15, clients: 6, pages: "show")
    finding = findings(summary).first or flunk "no finding"

    assert_equal "queue", finding["kind"]
    assert_within truth(SHOW, "queue").sum, finding["lost_ns"], "the time lost in the queue", percent: 5
    assert_requests_agree summary
  end

  test "with nothing planted, there is no finding", on: :debian, ci: false do
    summary = record_redmine("none", seconds: 30, clients: 1, pages: "show,index")

    assert_empty findings(summary)
    assert_requests_agree summary
  end

  def before_teardown
    stop_redmine
    super
  end

  private

  def record_redmine(plant, seconds:, clients:, pages:, **options)
    @recorder = start_recording("-p", start_redmine(plant, **options), *DEFAULTS)
    count = load_redmine(seconds, clients, pages)
    E2E.wait_until("the last request to end") { log.count { _1[1] == "request" } == count }
    assert_success @recorder.stop
    summary_of(@recorder)
  end

  # On a busy machine, a lack of cores is a true finding.
  def findings(summary) = summary["findings"].reject { _1["kind"] == "cpu" }
  def culprit_of(finding) = finding["culprits"].first.then { [_1["name"], File.basename(_1["file"]), _1["line"]] }

  def log = File.readlines("#{DIRECTORY}/run/truth.log").map(&:split)

  # The nanoseconds that the plugin measured for each request of the endpoint, from the least.
  def truth(endpoint, what) = log.select { _1.first(2) == [endpoint, what] }.map { 1e9 * Float(_1[3]) }.sort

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
