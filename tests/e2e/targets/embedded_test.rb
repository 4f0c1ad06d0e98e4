# frozen_string_literal: true

require_relative "../helper"
require_relative "../support/agent"

class EmbeddedTest < E2E::Test
  include E2E::Agent

  def start_host(mode, seconds, through: [])
    assert_success execute("cc", "-pthread", "-o", path("host"), workload("host.c"), "-ldl")
    start(*through, path("host"), ruby.vm_file, mode, workload("plugin.rb"), seconds, as: E2E::Target, env: { "WORKLOAD_GATE" => "1" })
  end

  def assert_plugin(host, cpu)
    %w[main helper].each { |name| assert_seconds host.truth["cpu_s"][name], cpu.thread(name).under("Plugin#work"), percent: 10 }
  end

  { "a libruby that came by dlopen is recorded" => "now", "so is a process whose first thread has ended" => "leaderless" }.each do |title, mode|
    test title, on: %w[4.0], only: EMBEDDABLE do
      host = start_host(mode, 2).tap(&:ruby_pid)
      snapshot = JSON.parse(rbperf("snapshot", "-p", host.pid, "--json").stdout)
      recorder = start_recording("-p", host.pid)
      host.work

      assert_success recorder.stop
      assert_plugin host, recorder.profile.cpu
      assert_equal [%w[main io]], (snapshot["threads"].map { |thread| thread.values_at("name", "state") })
    end
  end

  test "--alloc is refused there, where no probe would fire", on: %w[debian], only: EMBEDDABLE do
    host = start_host("leaderless", 0.1).tap(&:ruby_pid)

    assert_refused record("-p", host.pid, "--alloc"), /its first thread has ended/, fix: /without --alloc/
  end

  test "a modular build is recorded also with the default collector as a library, and refused with another", on: [], only: ->(ruby) { ruby.name == "modular" } do
    run = attach("busy.rb", 0.3, env: { "RUBY_GC_LIBRARY" => "default" })
    assert_seconds 0.3, run.profile.cpu.under("Busy#work"), percent: 5
    assert_equal "counted", run.stat("gc_method")

    folder = "#{File.dirname(ruby.path)}/../lib/gc"
    FileUtils.cp("#{folder}/librubygc.default.so", "#{folder}/librubygc.other.so")
    assert_refused record("-p", start_busy_ruby(env: { "RUBY_GC_LIBRARY" => "other" }).pid), /another garbage collector/
  end

  test "a program that loads libruby long after its start is found, by a recording and by the agent", on: %w[debian], ci: false, only: EMBEDDABLE do
    parent = ruby.command("-e", 'warn "parent"; $stdin.sysread(1); Process.wait(spawn(*ARGV))')
    host = start_host("late", 2, through: in_cgroup + parent).tap { |child| child.wait_for(/^parent$/) }
    recorder = start_recording("-p", host.pid)
    host.go
    host.wait_for(/^waiting$/)
    sleep 2.6 # past the last of the looks that a new program gets
    write_agent_config(period: "250ms", frequency: 499, overhead: 100)
    agent = start_agent
    host.go
    pid = host.ruby_pid
    E2E.wait_until("the agent to find it") { E2E::Agent::Periods.new(path("profiles")).wall.pid(pid).any? }
    sleep 0.6 # the recorder looks at a program of this age every half second
    host.work

    assert_success recorder.stop
    [recorder.profile, stop_agent(agent)].each { |profile| assert_plugin host, profile.cpu }
  end
end
