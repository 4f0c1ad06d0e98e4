# frozen_string_literal: true

require_relative "../helper"

class ProcessesTest < E2E::Test
  test "one PID is followed through execs, one of them by way of a shell" do
    run = launch("exec_chain.rb", 1.5)
    stages = run.profile.cpu.pid(run.pid).under(/\AStage\./)

    run.truth["cpu_s"].each do |stage, seconds|
      assert_share seconds / run.truth["cpu_s"].values.sum, stages.under("Stage.#{stage}"), of: stages, points: 5
    end
  end

  test "forked workers and a daemon each have their own PID" do
    run = attach("fork_daemon.rb", 1.2)
    cpu = run.profile.cpu

    assert_equal %w[daemon worker_a worker_b], run.truth.keys.sort
    run.truth.each do |job, truth|
      assert_equal [truth["pid"]], cpu.under("Jobs.#{job}").values_of(:pid)
      assert_seconds truth["cpu_s"], cpu.under("Jobs.#{job}"), percent: 10
    end
    assert_under 2, cpu.pid(run.pid), of: cpu
  end

  test "children that live 100 ms are sampled, with names and lines" do
    run = launch("short_lived.rb", 1.5)

    { "forked" => 5, "spawned" => 6 }.each do |kind, line|
      samples = run.profile.cpu.under("Brief.#{kind}", "Brief.spin")
      assert_equal run.truth["pids"][kind].sort, samples.values_of(:pid).sort
      assert_equal [line], samples.frames("Brief.#{kind}").map(&:line)
      assert_operator samples.seconds, :>=, 0.8 * run.truth["cpu_s"][kind], samples
    end
  end

  test "a fork that only starts a program is no Ruby process, and a worker after many such is one", on: %w[debian 4.0] do
    run = attach("shell_out.rb", 100)

    assert_equal [run.pid, run.truth["worker"]].sort, run.profile.wall.values_of(:pid).sort
    assert_equal [2, 100], (%w[processes spawning_forks].map { |key| run.profile.stat(key) })
    assert_seconds run.truth["cpu_s"], run.profile.cpu.under("Worker.work"), percent: 15
  end

  test "a Ruby that fails its check is counted, though it ends before rbperf has given up", on: :debian do
    layout = rbperf("layout", ruby.vm_file).stdout.sub(/^ec\.cfp = \d+/, "ec.cfp = 24")
    File.write(path("wrong.layout"), layout)
    run = launch("busy.rb", 0.5, flags: ["--layout", path("wrong.layout")])

    assert_equal 1, run.profile.stat("refused_processes")
  end

  test "-p takes in children that exist already, and those that come later" do
    run = attach("family.rb", 0.3)

    { "parent" => run.pid, "elder" => run.truth["elder"], "younger" => run.truth["younger"] }.each do |name, pid|
      assert_seconds 0.3, run.profile.cpu.pid(pid).under("Family.#{name}"), percent: 5
    end
  end

  test "--no-children leaves both kinds out", on: :debian do
    run = attach("family.rb", 0.3, flags: %w[--no-children])

    assert_equal [run.pid], run.profile.wall.values_of(:pid)
    assert_seconds 0.3, run.profile.cpu.under("Family.parent"), percent: 5
  end

  test "-p works on a shell whose child is Ruby", on: :debian do
    shell = start_workload("busy.rb", 0.3, through: ["sh", "-c", '"$@"; true', "sh"])
    recorder = start_recording("-p", shell.pid)
    shell.work

    assert_success recorder.stop
    refute_equal shell.pid, shell.ruby_pid
    assert_seconds 0.3, recorder.profile.cpu.pid(shell.ruby_pid).under("Busy#work"), percent: 5
  end

  test "-p can be repeated, and no other process is recorded", on: :debian do
    first, second, bystander = Array.new(3) { start_workload("busy.rb", 0.3) }
    recorder = start_recording("-p", first.pid, "-p", second.pid)
    [first, second, bystander].each(&:go).each(&:wait_until_done)

    assert_success recorder.stop
    assert_equal [first.pid, second.pid].sort, recorder.profile.wall.values_of(:pid).sort
    [first, second].each { |target| assert_seconds 0.3, recorder.profile.cpu.pid(target.pid).under("Busy#work"), percent: 5 }
  end
end
