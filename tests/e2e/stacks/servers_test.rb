# frozen_string_literal: true

require_relative "blog"

class ServersTest < E2E::Test
  include E2E::Blog

  ACTION = "ActionController::Metal#dispatch"

  test "Puma's endpoints have their own times, and so have their waits for PostgreSQL and Redis", **ON_TODAY do
    puma = start_puma(DATABASE_URL: start_postgresql, REDIS_URL: start_redis)
    profile = record_pages(puma, %w[/posts /score /stream /wait], 8).profile

    assert_endpoints_right profile, inside: /\A(#{ACTION}|StreamsController#show)\z/
    assert_own_times profile, "PostsController#index", "LabsController#score", "StreamsController#show"
    assert_stacks_known profile
    # Alone, so that the clients' times are not mostly waits for the GVL.
    waiting = record_pages(puma, %w[/wait], 12).profile.wall.where(endpoint: "LabsController#wait")
    { "pg" => /\APG::Connection#/, "redis-client" => /\ARedisClient#/ }.each do |client, frame|
      assert_seconds witnessed_times[client]["wall_s"], waiting.under(frame), percent: 10
      assert_equal "io", (waiting.under(frame).values_of(:state) - %w[gvl_wait runnable]).first
    end
  end

  test "Pitchfork's endpoints have their own times while it reforks, and so has SQLite", **ON_TODAY do
    pitchfork = start_pitchfork
    recorder = record_pages(pitchfork, %w[/posts /score /search], 16)
    profile = recorder.profile
    generations = pitchfork.stderr.scan(/generation (\d+) has worker (\d+)/).to_h { |generation, pid| [Integer(pid), generation] }

    assert_operator generations.values_at(*profile.cpu.under(ACTION).values_of(:pid)).uniq.size, :>=, 3
    assert_endpoints_right profile, inside: ACTION
    assert_own_times profile, "PostsController#index", "LabsController#score", "LabsController#search"
    assert_cpu_seconds witnessed_times["sqlite3"]["cpu_s"], profile.cpu.under("LabsController#search").leaf("SQLite3::Statement#step"), profile
    assert_stacks_known profile
    refute_match(/counts?\b.*lower bound|lower bound.*count/i, recorder.stderr)
    # Every process starts without its GVL probe, and the recording can end just after a fork.
    lasting = profile.wall.by { |sample| sample.labels.values_at(:pid, :thread_id) }.filter_map { |(pid, _), ns| pid if ns > 5e8 }.uniq
    assert_operator generations.values_at(*lasting).compact.uniq.size, :>=, 2
    assert_equal ["scheduler+uprobe"], lasting.map { |pid| profile.process_stat(pid, "gvl_method") }.uniq
  end
end
