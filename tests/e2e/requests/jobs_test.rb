# frozen_string_literal: true

require_relative "site"

class RequestJobsTest < E2E::Test
  include E2E::Site

  test "Sidekiq's jobs have their counts and times: plain, ActiveJob and mail, and thousands that never block", **ON_BOTH,
       ci: %w[debian] do
    assert_jobs_right "Sidekiq", record_jobs("sidekiq", REDIS_URL: start_redis)
  end

  test "so have Solid Queue's", **ON_TODAY, ci: false do
    assert_jobs_right "ActiveJob", record_jobs("solid_queue", DATABASE_URL: sqlite)
  end

  test "so have GoodJob's", **ON_TODAY, ci: false do
    assert_jobs_right "ActiveJob", record_jobs("good_job", DATABASE_URL: "#{start_postgresql}&pool=10")
  end

  %w[async inline].each do |adapter|
    test "so have those of ActiveJob's #{adapter} adapter", **ON_BOTH, ci: false do
      # Rails 6.1 notes the time of enqueuing in whole seconds.
      assert_jobs_right "ActiveJob", record_jobs(adapter), queue: today?
    end
  end

  %w[datadog opentelemetry].each do |tracer|
    test "under #{tracer}, jobs have the same names in counts and samples, and a mail its mailer's", **ON_TODAY, ci: false do
      profile = record_jobs("sidekiq", REDIS_URL: start_redis, DATABASE_URL: sqlite, TRACER: tracer, BRIEF: "100").profile

      assert_counts_right profile
      assert_samples_named profile
      refute_empty profile.wall.where(endpoint: "NewsMailer#weekly", span_id: String)
    end
  end

  test "with --no-probes, the counts of jobs are marked as a lower bound", **ON_BOTH, ci: false do
    profile = record_jobs("sidekiq", "--no-probes", REDIS_URL: start_redis).profile
    truth = witnessed_counts

    assert_equal ["lower_bound"], profile["requests"].values_of(:count_is)
    assert_equal "no_probe", profile.process_stat(witnessed_requests.first["pid"], "requests_unseen")
    assert_operator profile["requests"].total, :<=, truth.values.sum
    profile["requests"].by(:endpoint).except("[other]").each { |name, count| assert_operator count, :<=, truth.fetch(name), name }
    assert_operator profile["requests"].total, :>=, truth.except("TouchJob", "CountWorker").values.sum, "all that block"
  end

  test "the calls of an --endpoint-frame that block have their count and times" do
    run = attach("site/calls.rb", 100, flags: [*DEFAULTS, "--endpoint-frame", "Importer#run"])

    assert_requests_right run.profile, kind: "[call]", queue: false, count_is: "lower_bound"
  end

  private

  def record_jobs(name, *flags, **env)
    jobs = workload("site/jobs.rb")
    command = name == "sidekiq" ? gem_command(name, "-c", 3, "-r", jobs) : ruby.command(jobs)
    runner = start(*command, as: E2E::Target, env: site_env(JOBS: name, ROUNDS: "500", BRIEF: "2000", **env)).tap(&:ruby_pid)

    record_while(runner, *flags) { runner.work }
  end

  def assert_jobs_right(server, recorder, queue: true)
    assert_requests_right recorder.profile, kind: "[job]", queue: queue
    assert_equal server, recorder.profile.process_stat(witnessed_requests.first["pid"], "server")
    assert_private recorder, "alice@example.com"
  end
end
