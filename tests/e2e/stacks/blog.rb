# frozen_string_literal: true

require_relative "../helper"

module E2E
  # Runs workloads/blog on today's gems, and records it at rbperf's default rate and cost limit.
  module Blog
    include Endpoints
    include Stacks

    ON_TODAY = { on: RUBIES, only: TODAY }.freeze

    def start_puma(**env) = start_server("puma", "-b", "tcp://127.0.0.1:#{@port = free_port}", "-t", "3:3", **env)

    def start_pitchfork(**env)
      start_server("pitchfork", "-l", "127.0.0.1:#{@port = free_port}", "-c", workload("blog/pitchfork.rb"), **env)
    end

    # Three clients ask for each page so many times.
    def visit(pages, times)
      Array.new(3) { |client| Thread.new { pages.rotate(client).cycle(times) { |page| get(page) } } }.each(&:join)
    end

    # This and `record_jobs` return the recorder.
    def record_pages(server, pages, times)
      visit(pages, 1) # the first requests compile templates and connect to the database
      forget_witnessed
      record_while(server) { visit(pages, times) }
    end

    # Returns once the runner has done a few jobs, and is idle.
    def start_runner(name, rounds, **env)
      jobs = workload("blog/jobs.rb")
      command = name == "sidekiq" ? gem_command(name, "-c", 3, "-r", jobs) : ruby.command(jobs)
      start(*command, as: Target, env: blog_env(JOBS: name, ROUNDS: rounds.to_s, **env)).tap(&:ruby_pid)
    end

    def record_jobs(runner) = record_while(runner) { runner.work }

    def record_while(process)
      start_recording("-p", process.pid, *Processes::DEFAULTS).tap do |recorder|
        yield
        assert_success recorder.stop
      end
    end

    # On a busy machine ticks fall by chance, and a second has only 99. This is four standard errors of their count.
    def tolerance(cpu_s, profile) = [400 / Math.sqrt(cpu_s * profile.ticks.total / profile.cpu.seconds), 10].max.round
    def assert_cpu_seconds(expected, samples, profile) = assert_seconds(expected, samples, percent: tolerance(expected, profile))

    # Each of the endpoints has the times that its witness measured, and together they are within 10%.
    def assert_own_times(profile, *endpoints)
      times = witnessed_times.fetch_values(*endpoints)
      { "cpu_s" => profile.cpu.under(WITNESS), "wall_s" => profile.wall.under(WITNESS) }.each do |clock, samples|
        times.zip(endpoints) do |own, name|
          assert_seconds own[clock], samples.where(endpoint: name), percent: tolerance(own["cpu_s"], profile)
        end
        assert_seconds times.sum { |own| own[clock] }, samples.where(endpoint: Regexp.union(endpoints)), percent: 10
      end
    end

    # The first samples of a recording have no label, and at 99 Hz a few of them are over 1%.
    def assert_endpoints_right(profile, inside:)
      super(profile, inside: inside, percent: 90)
      assert_operator profile.ticks.under(inside).where(endpoint: nil).total, :<=, profile.stat("unknown_endpoints")
    end

    def assert_stacks_known(profile)
      assert_operator profile.stat("unknown_frames"), :<, 0.001 * profile.stat("frames")
      assert_under 1, profile.wall.state("unknown"), of: profile.wall
    end

    private

    def blog_env(**env) = { "RAILS_ENV" => "production", "DATABASE_URL" => sqlite, **gems_env, **env.transform_keys(&:to_s) }

    def start_server(*command, **env)
      start(*gem_command(*command, workload("blog/config.ru")), env: blog_env(**env)).tap do |server|
        E2E.wait_until("the blog to boot") { (server.stdout + server.stderr).match?(/Listening on|has worker/) || !server.running? }
        assert_predicate server, :running?
      end
    end
  end
end
