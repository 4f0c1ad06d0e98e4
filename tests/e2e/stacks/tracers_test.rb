# frozen_string_literal: true

require_relative "blog"

class TracersTest < E2E::Test
  include E2E::Blog

  NO_PARENT = "0" * 16
  JOBS = %w[BatchJob ImportJob PlainJob RankJob].freeze

  { "datadog" => %w[PostsController#index LabsController#score], "opentelemetry" => ["GET /posts", "GET /score"] }.each do |tracer, roots|
    test "requests have the spans that #{tracer} reports, and go by their roots", **ON_TODAY, ci: tracer == "opentelemetry" && :newest do
      profile = record_pages(start_puma(TRACER: tracer), %w[/posts /score], 8).profile

      assert_spans_right profile
      roots.zip(%w[PostsController#index LabsController#score]) do |root, action|
        assert_includes spans.values.map { |span| span["name"] }, root
        assert_named root, action, profile
      end
    end
  end

  test "Sidekiq's jobs have the spans that datadog reports, and its polling is idle", **ON_TODAY do
    sidekiq = start_runner("sidekiq", 10, TRACER: "datadog", REDIS_URL: start_redis)
    idle = record_while(sidekiq) { sleep 2.5 } # a fetch gives up after two seconds
    busy = record_jobs(sidekiq)
    threads = summary_of(idle)["threads"]

    assert_includes spans.values.map { |span| span["name"] }, "sidekiq.job_fetch"
    assert_operator threads["busy_ns"], :<, 0.1 * threads["idle_ns"]
    assert_empty idle.profile.wall.where(endpoint: String)
    assert_equal [*JOBS, "DigestMailer#weekly"].sort, busy.profile.wall.values_of(:endpoint).compact.sort
    assert_jobs_traced busy.profile
  end

  test "Sidekiq's jobs have the spans that opentelemetry reports", **ON_TODAY, ci: false do
    assert_jobs_traced record_jobs(start_runner("sidekiq", 10, TRACER: "opentelemetry", REDIS_URL: start_redis)).profile
  end

  private

  def spans = logged("spans.jsonl").to_h { |span| [span["span_id"], span] }

  def assert_jobs_traced(profile)
    assert_spans_right profile
    JOBS.each { |job| assert_named job, job, profile }
  end

  def assert_named(root, endpoint, profile)
    own = profile.cpu.select("in #{endpoint}") { |sample| witnessed(sample) == endpoint }

    assert_over 80, own.where(endpoint: root), of: own
    assert_cpu_seconds witnessed_times[endpoint]["cpu_s"], own.where(endpoint: root), profile
  end

  def assert_spans_right(profile)
    working = profile.cpu.under(WITNESS)
    ids = working.values_of(:span_id).compact
    reported = E2E.wait_until("the tracer to report every sampled span") { spans.then { |all| all if (ids - all.keys).empty? } }
    roots = reported.values.select { |span| span["parent_id"] == NO_PARENT }.to_h { |span| [span["trace_id"], span["span_id"]] }
    ranking = working.select { |sample| reported.dig(sample.labels[:span_id], "name") == "rank" }

    assert_over 90, working.where(span_id: String), of: working
    assert_operator profile.ticks.under(WITNESS).where(span_id: nil).total, :<=, profile.stat("unknown_spans")
    assert_all(working.where(span_id: String), "its span's thread, trace and root") do |sample|
      thread, trace = reported[sample.labels[:span_id]].values_at("thread_id", "trace_id")
      sample.labels.values_at(:thread_id, :trace_id, :local_root_span_id) == [thread, trace, roots[trace]]
    end
    assert_all(ranking, "the work of that span") { |sample| sample.under?("Work.rank") }
    assert_over 90, ranking, of: working.under("Work.rank")
    assert_cpu_seconds witnessed_times["rank"]["cpu_s"], ranking, profile
  end
end
