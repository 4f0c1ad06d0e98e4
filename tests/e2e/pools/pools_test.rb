# frozen_string_literal: true

require_relative "../helper"

class PoolsTest < E2E::Test
  include E2E::Stacks

  STEPS = %w[call_bank call_crm export render think].freeze

  test "an exhausted pool is the first finding, and names its holder", on: :waits, only: HAS_RAILS, ci: %w[debian] do
    run = attach("pool_wait.rb", 2, flags: DEFAULTS, env: env)
    pool, *others = findings(run)

    assert_equal ["pool", []], [pool["kind"], others]
    assert_within run.truth["wait_s"], pool["lost_ns"] / 1e9, "the wait", percent: 10
    assert_in_delta run.truth["share"], pool["lost_ns"].fdiv(pool["busy_ns"]), 0.05
    assert_equal ["App#charge_card", 18], pool["culprits"].first.values_at("name", "line")
    assert_equal ["App#handle", 23], pool["site"].values_at("name", "line")
    assert_equal 2, pool["pool_size"]
    assert_includes 6..run.truth["most_waiters"], pool["most_waiters"]
    assert_match(/8 threads share 2 connections/, pool["details"].first["text"])
  end

  test "a pool with a connection for each thread has no waits and no finding", on: :waits, only: HAS_RAILS, ci: false do
    run = attach("pool_wait.rb", 1, 8, env: env)

    assert_empty findings(run)
    assert_empty run.profile.wall.where(pool: /./)
    refute_empty run.profile.wall.under("App#charge_card")
  end

  test "two databases are blamed apart, and a statement keeps its connection only up to Rails 7.1",
       on: :waits, only: HAS_RAILS, ci: %w[debian 4.0] do
    run = record_holders("active_record")

    assert_equal ruby.system?, run.truth["pools"].first["blame_s"].key?("call_crm")
    assert_equal %w[pool pool], findings(run).map { _1["kind"] }
  end

  test "a connection that a fiber owns is seen", on: :waits, only: TODAY, ci: false do
    record_holders("active_record_fibers")
  end

  test "the connection_pool gem's holders are seen, with or without a block", on: :waits, only: HAS_RAILS do
    assert_equal %w[pool pool], findings(record_holders("connection_pool")).map { _1["kind"] }
  end

  test "Sequel's holders are seen", on: :waits, only: DEBIAN_OR_TODAY, ci: false do
    record_holders("sequel", env: sequel_env)
  end

  private

  def env = today? ? gems_env.merge("RUBY_YJIT_ENABLE" => "1") : {}

  def sequel_env
    return {} unless today?

    clients = E2E::Stacks.bundle("clients", ruby.name[0, 3]) or skip "Sequel is not installed: run make stacks"
    env.merge("RUBYLIB" => Dir["#{clients}/ruby/*/gems/sequel-*/lib"].first)
  end

  # On a busy machine, a lack of cores is a true finding.
  def findings(run) = summary_of(run.recorder)["findings"].reject { _1["kind"] == "cpu" }

  def record_holders(kind, env: self.env)
    attach("pool_holders.rb", 2, kind, env: env).tap do |run|
      run.truth["pools"].each { |pool| assert_blamed pool, run.profile }
    end
  end

  def assert_blamed(pool, profile)
    waits, blame = [profile.wall, profile.lock_blame].map { _1.where(pool: pool["name"], pool_size: pool["size"]) }
    # The workload's clock also has the wait for the GVL and a core that comes after one for the pool.
    after = profile.wall.state(/gvl_wait|runnable/).under(/Pool\b.*#(checkout|acquire)\z/).seconds

    assert_equal ["lock"], waits.values_of(:state)
    assert_seconds waits.seconds.clamp(pool["wait_s"] - after, pool["wait_s"]), waits, percent: 5
    assert_seconds waits.seconds, blame, percent: 0.01
    STEPS.each do |step|
      blamed = blame.under("Work.#{step}")
      seconds = pool["blame_s"][step] or next assert_empty(blamed)

      assert_share blamed.seconds.clamp(seconds - after, seconds) / blame.seconds, blamed, of: blame, points: 5
    end
  end
end
