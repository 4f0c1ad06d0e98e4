# frozen_string_literal: true

require_relative "../helper"

class WaysTest < E2E::Test
  def findings(run) = JSON.parse(rbperf("report", run.recorder.output, "-f", "json").stdout)["findings"]

  test "every way to wait has its state, as a thread's first act and as a later one", on: %w[debian 4.0] do
    run = attach("wait_ways.rb", 0.7)

    wrong = run.truth["waits"].filter_map do |name, wait|
      wall = run.profile.wall.thread(name)
      # On a busy machine, dozens of threads that start at once do wait for the GVL and a CPU inside their calls.
      turns = [wall.state(/\A(gvl_wait|runnable)\z/).seconds, wait["seconds"] / 3].min
      wall unless wall.state(wait["state"]).seconds.between?(0.95 * wait["seconds"] - turns, 1.05 * wait["seconds"])
    end
    assert_empty wrong
  end

  test "waits that began before the attach have the same states", on: %w[debian] do
    target = start_workload("wait_ways.rb", 1.5).tap(&:go)
    sleep 0.3
    profile = record("-p", target.ruby_pid, "--no-children", "-d", "200ms").profile
    target.wait_until_done

    states = target.truth["waits"].transform_values { |wait| wait["state"] }
    assert_equal(states, states.to_h { |name, _| [name, profile.wall.thread(name).values_of(:state).first] })
  end

  test "a new thread's first sleep is no GVL wait", on: %w[4.0] do
    run = attach("first_sleep.rb", 0.5)

    assert_seconds run.truth["slept_s"], run.profile.wall.leaf("Kernel#sleep").state("sleep"), percent: 10
    assert_empty(findings(run).select { |finding| finding["kind"] == "gvl" })
  end

  test "each of 500 threads that are woken at once has its wait for the GVL", on: %w[4.0], ci: false, since: "3.3" do
    run = attach("broadcast.rb", flags: %w[-F 99])
    waits = run.profile.wall.thread(/\Awaiter/).state("gvl_wait").by(:thread_name)

    assert_equal 500, (waits.count { |_, ns| ns >= 0.9e9 * run.truth["kept_s"] })
    assert_equal 0, run.profile.stat("lost_gvl_stamps")
  end

  def assert_stopped(run)
    wall = run.profile.wall.pid(run.pid)

    %w[left right sleeper].each do |name|
      assert_seconds run.truth["stopped_s"], wall.thread(name).state("stopped").not_under("[unsampled]"), percent: 10
    end
    assert_seconds run.truth["running_s"], wall.thread(/left|right/).state("gvl_wait"), percent: 20
    assert_seconds run.profile.seconds, wall.thread("sleeper"), percent: 1
    assert_within run.truth["stopped_s"], findings(run).find { |finding| finding["kind"] == "stopped" }["stopped_ns"] / 1e9, "the finding", percent: 10
  end

  test "a process that a signal stops is stopped, and waits for nothing", on: %w[debian 4.0] do
    assert_stopped attach("paused.rb", 1.2)
  end

  { "v1" => ["cgroup", "freezer.state", "FROZEN", "THAWED"], "v2" => ["cgroup2", "cgroup.freeze", 1, 0] }.each do |version, (type, file, *words)|
    test "so is one in a frozen cgroup #{version}", on: %w[4.0] do
      mount = File.readlines("/proc/mounts").map(&:split).find { |row| row[2] == type && (version == "v2" || row[3].include?("freezer")) }
      skip "no freezer of cgroup #{version} is mounted" unless mount && ON_HOST.call(ruby)
      Dir.mkdir(cgroup = "#{mount[1]}/rbperf-test-#{Process.pid}")

      assert_stopped attach("paused.rb", 1.2, "#{cgroup}/#{file}", *words)
    ensure
      if cgroup
        File.write("#{cgroup}/#{file}", words.last)
        children.each(&:kill)
        Dir.rmdir(cgroup)
      end
    end
  end

  test "waits for the VM lock and the collector's barrier are lock waits, with blame", on: %w[debian 4.0], since: "3.0" do
    run = attach("ractor_vm_lock.rb", 1)
    wall = run.profile.wall.under("Churn.run")
    blocked, stolen = run.truth.values_at("blocked_s", "stolen_s")

    assert_under 2, wall.state("io"), of: wall
    assert_seconds wall.state("lock").seconds.clamp(blocked - stolen, blocked), wall.state("lock"), percent: 20
    assert_over 95, wall.state("lock").leaf("[VM lock]"), of: wall.state("lock")
    assert_over 70, run.profile.lock_blame.under("[GC]"), of: run.profile.lock_blame
    assert(findings(run).any? { |finding| finding["title"].include?("VM lock") })
  end

  test "a wait for another thread's require or autoload is blamed on that thread", on: %w[2.7 debian] do
    run = attach("load_lock.rb", 0.5)

    run.truth["waited_s"].each do |kind, seconds|
      blame = run.profile.lock_blame.where(victim_thread_name: "#{kind} waiter")
      assert_seconds seconds, run.profile.wall.thread("#{kind} waiter").state("lock"), percent: 10
      assert_over 95, blame.thread("#{kind} loader").under("Object#slow_setup"), of: blame
    end
  end

  test "a Mutex is held by its fiber, whichever one the thread runs", on: %w[debian 4.0], since: "3.0" do
    run = attach("fiber_holder.rb", 0.8)
    blame = run.profile.lock_blame.where(victim_thread_name: "waiter")

    assert_seconds run.truth["mutex_s"], blame.under("Cursor#open").leaf("[suspended fiber]"), percent: 15
    assert_seconds run.truth["file_s"], blame.leaf("[unseen holder]"), percent: 10
    assert_empty blame.under("Bystander#pass_time")
  end

  test "a finalizer at exit has its frames", on: %w[debian 4.0] do
    run = launch("exit_finalizer.rb", 0.3)

    assert_seconds run.truth["cpu_s"], run.profile.cpu.under("Object#flush_all"), percent: 15
    assert_over 90, run.profile.wall.state("sleep").thread("main"), of: run.profile.wall.under("Object#flush_all", "Kernel#sleep")
  end
end
