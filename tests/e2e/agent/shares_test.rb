# frozen_string_literal: true

require_relative "../helper"
require_relative "../support/agent"

class SharesTest < E2E::Test
  include E2E::Agent

  THREADS = 8400
  FEW_FILES = %w[prlimit --nofile=256:256].freeze

  test "a crowd of threads leaves room for others, in the agent and in a recording, and what it lacks is counted", on: :debian, ci: false do
    crowd = start_workload("crowd.rb", "threads", THREADS, through: in_cgroup)
    early = start_workload("busy.rb", 0.3, through: in_cgroup)
    write_agent_config(frequency: 999, overhead: "100%")
    agent = start_agent
    recorder = start_recording("-p", crowd.pid, "-p", early.pid)
    late = start_workload("busy.rb", 0.3, through: in_cgroup)
    [early, late].each(&:work)
    periods = stop_agent(agent)
    missing = THREADS + 1 - periods.wall.pid(crowd.pid).values_of(:thread_id).size

    [early, late].each { |target| assert_has_its_time target, periods }
    assert_operator missing, :>, 0
    # Other programs of the host come and go, so a thread that was counted may have found room since.
    assert_operator periods.stat("untracked_threads"), :>=, missing
    assert_equal periods.stat("untracked_threads"), periods.first.process_stat(crowd.pid, "threads_without_room")

    # It must end by itself, though the crowd's last thread may be one that was left out.
    [early, crowd].each(&:release)
    assert_success recorder.wait
    assert_has_its_time early, recorder.profile
    assert_match(/time is missing: #{recorder.profile.stat("untracked_threads")} of PID #{crowd.pid}\./, recorder.stderr)
  end

  test "a family of forks leaves descriptors and probes for others", on: :debian do
    write_agent_config(frequency: 999, overhead: "100%", period: "250ms")
    agent = start_agent(through: FEW_FILES)
    start_workload("crowd.rb", "forks", 150, through: in_cgroup)
    other = start_workload("garbage.rb", 0.3, 20_000, through: in_cgroup)
    wait_for_periods(8) # a process gets its probes after a second
    other.work
    periods = stop_agent(agent)

    refute_empty periods.cpu.pid(other.pid).under("Garbage.churn")
    refute_empty periods["gc_count"].pid(other.pid).under(/\AGarbage\./)
    assert_equal 152, periods.to_a.last.stat("processes") + periods.to_a.last.stat("waiting_processes")
  end

  test "a family of forks leaves room to count another's live objects", on: :debian, ci: false do
    family = start_workload("crowd.rb", "forks", 140)
    later = ["-e", "$stdin.gets; system(*ARGV)", *ruby.command(workload("garbage.rb"), 0.2, 20_000)]
    other = start(*ruby.command(*later), as: E2E::Target)
    recorder = start_recording("--heap", "-p", family.pid, "-p", other.pid)
    assert_success other.release
    assert_success recorder.stop

    assert_operator recorder.profile.process_stat(other.truth["pid"], "heap_collections"), :>, 0
    assert_match(/No room to count live objects: PID \d+;/, rbperf("report", recorder.output).stdout.gsub(/\s+/, " "))
  end

  test "a process that fills the ring buffer loses its own records", on: :debian do
    flood, quiet = [0.6, 0.01].map { |seconds| start_workload("busy.rb", seconds) }
    recorder = start_recording("--buffer", "512K", "-p", flood.pid, "-p", quiet.pid)
    recorder.signal("STOP")
    [flood, quiet].each(&:work)
    recorder.signal("CONT")
    assert_success recorder.stop
    cpu = recorder.profile.cpu

    refute_empty cpu.pid(flood.pid).leaf("[lost]")
    assert_over 50, cpu.pid(quiet.pid).under("Busy#work"), of: cpu.pid(quiet.pid)
  end

  test "a process with no end of endpoints leaves some for others", on: :debian, ci: false do
    flood = start_workload("many_endpoints.rb", 60)
    other = start_workload("spans.rb", 0.3)
    recorder = start_recording("-F", 9999, "-p", flood.pid, "-p", other.pid)
    flood.go
    wait_for_cpu flood.pid, 0.8
    flood.kill
    other.work
    assert_success recorder.stop

    refute_empty recorder.profile.cpu.pid(flood.pid).where(endpoint: "[other]")
    refute_empty recorder.profile.cpu.pid(other.pid).where(endpoint: /\w/)
    assert_empty recorder.profile.cpu.pid(other.pid).where(endpoint: "[other]")
  end

  private

  def assert_has_its_time(target, profile)
    assert_seconds target.truth["threads"]["busy"]["cpu_s"], profile.cpu.pid(target.pid).under("Busy#work"), percent: 5
  end
end
