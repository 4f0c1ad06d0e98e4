# frozen_string_literal: true

require_relative "../helper"
require_relative "../live/tmux"
require_relative "../support/agent"
require_relative "ruby_copy"

class RefusalTest < E2E::Test
  include E2E::Agent
  include E2E::RubyCopy
  include E2E::Tmux

  FREEZES = ["6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"].freeze
  MENDED = ["6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)"].freeze
  REAL_TIME = ["6.1.0-18-rt-amd64", "#1 SMP PREEMPT_RT Debian 6.1.76-1 (2024-02-01)"].freeze
  SPIN = ["--disable-gems", "-e", 'def spin; i = 0; i = (i + 1) & 0xff while true; end; warn "ready #{$$}"; spin'].freeze # rubocop:disable Lint/InterpolationCheck

  test "no command loads anything into a kernel that BPF can freeze", on: :debian do
    target = start_busy_ruby
    write_agent_config

    assert_refused record("-p", target.pid, "-d", "100ms", through: on_kernel(*FREEZES)), /6\.1\.27.*can freeze/, fix: /6\.1\.36.*--patched-kernel/
    assert_refused record("--", "touch", "ran", through: on_kernel(*REAL_TIME)), /can freeze.*PREEMPT_RT/, fix: /6\.1\.115/
    assert_refused rbperf("agent", "--config", "agent.ini", through: on_kernel(*FREEZES)), /can freeze/, fix: /patched_kernel = yes/
    assert_match(/^FAIL +kernel .*can freeze/, rbperf("doctor", through: on_kernel(*FREEZES)).stdout)
    start_in_tmux(*on_kernel(*FREEZES), rbperf_path, "top", "-p", target.pid)
    see(/can freeze/, /status 1/)
    assert_success rbperf("snapshot", "-p", target.pid, through: on_kernel(*FREEZES))
    assert_empty Dir[path("{bpf-called,ran}")]

    assert_success rbperf("doctor", through: on_kernel(*MENDED))
    assert_path_exists path("bpf-called")
  end

  test "every command takes the user's word for a backport", on: :debian do
    write_agent_config(patched_kernel: "yes")

    assert_success start_agent(through: on_kernel(*FREEZES)).stop("TERM")
    assert_success record("--patched-kernel", "--", "true", through: on_kernel(*FREEZES))
    assert_success rbperf("doctor", "--patched-kernel", through: on_kernel(*FREEZES))
    start_in_tmux(*on_kernel(*FREEZES), rbperf_path, "top", "-p", start_busy_ruby.pid, "--patched-kernel")
    see(/Workload\.burn/)
  end

  test "lockdown is named in the mode that forbids BPF", on: :debian do
    confidential = in_lockdown("none integrity [confidentiality]")

    assert_refused record("--", "true", through: confidential), /lockdown.*confidentiality/, fix: /lockdown=integrity/
    assert_match(/^FAIL +lockdown/, rbperf("doctor", through: confidential).stdout)
    assert_success rbperf("doctor", through: in_lockdown("none [integrity] confidentiality"))
  end

  test "a low limit on open files is named, up to one that gives a whole profile", on: :debian do
    target = start_busy_ruby
    recorder = 4.step(by: 4).lazy.map { |limit| record("-p", target.pid, "-d", "1s", through: ["prlimit", "--nofile=#{limit}"]) }.find do |tried|
      assert_refused tried, /open files/, fix: /ulimit -n/ unless tried.status.success?
      tried.status.success?
    end

    assert_empty recorder.warnings
    assert_over 95, recorder.profile.cpu.under("Busy#work"), of: recorder.profile.cpu
    assert_success record("-p", target.pid, "-d", "10ms", through: %w[prlimit --nofile=8:])
  end

  test "a newer minor Ruby is refused by every command, until it is given a layout", on: %w[4.0], since: "4.0" do
    target = start(*in_cgroup, *copy_of_ruby(version: "4.9.0"), *SPIN, as: E2E::Target).tap(&:ruby_pid)

    [record("-p", target.pid), rbperf("snapshot", "-p", target.pid)].each do |command|
      assert_refused command, /4\.9\.0 is a newer minor version/, fix: /upgrade rbperf.*--layout/
    end
    assert_match(/^FAIL +target .*newer minor version/, rbperf("doctor", "-p", target.pid).stdout)
    File.write(path("given.layout"), rbperf("layout", ruby.vm_file).stdout)
    write_agent_config(period: "250ms", layout: path("given.layout")) # which is for the Ruby before
    agent = start_agent
    wait_for_periods(2)
    assert_empty stop_agent(agent).wall
    assert_equal 1, agent.warnings.grep(/newer minor version/).size

    insisted = record("-p", target.pid, "-d", "1s", "--layout", "given.layout")
    assert_equal 1, insisted.warnings.grep(/may misread/).size
    assert_over 95, insisted.profile.cpu.under("Object#spin"), of: insisted.profile.cpu
  end

  test "a VM that has not started, or has shut down, is not blamed on its layout", on: %w[4.0], only: EMBEDDABLE do
    assert_success execute("cc", "-o", path("idle_vm"), workload("idle_vm.c"), "-ldl")

    %w[before after].each do |moment|
      target = start(path("idle_vm"), ruby.vm_file, moment, as: E2E::Target).tap(&:ruby_pid)
      assert_refused rbperf("snapshot", "-p", target.pid), /starting or shutting down/
    end
  end

  test "nor is a script that does not exist", on: :debian do
    said = Array.new(6) { record("--", *ruby.command("missing.rb")).stderr }

    assert_empty said.grep_v(/missing\.rb \(LoadError\)/)
    assert_empty said.grep(/layout/)
  end

  private

  def on_kernel(release, build)
    library = path("other_kernel.so")
    assert_success execute("cc", "-shared", "-fPIC", "-o", library, workload("other_kernel.c"), "-ldl") unless File.exist?(library)
    ["env", "LD_PRELOAD=#{library}", "RELEASE=#{release}", "BUILD=#{build}"]
  end

  # Only the command sees this file. The kernel's own mode stays as it is.
  def in_lockdown(modes)
    skip "the kernel has no securityfs" unless File.directory?("/sys/kernel/security")
    [*hiding("/sys/kernel/security"), "sh", "-ec", 'echo "$0" >/sys/kernel/security/lockdown; exec "$@"', modes]
  end
end
