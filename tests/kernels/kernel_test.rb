# frozen_string_literal: true

require_relative "guest"

# What must hold on every kernel and processor, and what only a machine of our own
# allows: stepping the clock, unplugging a CPU and setting up cgroups.
class KernelTest < E2E::Test
  # Emulation makes a tick some twenty times dearer.
  FLAGS = "-F 199 --overhead 100"
  KERNEL = E2E::Guest::KERNEL
  NEEDS = {} # the recording that each test looks at
  TRACERS = %w[datadog otel otel-1.1].freeze # as workloads/lib/tracers.rb calls them
  # Each recording takes ten seconds or more. CI shares them out between its two guests.
  IN_CI = E2E::Guest::ARM64 ? %w[heap witness gvl allocations garbage otel requests] : %w[heap locks command clock hotplug agent throttled requests]

  singleton_class.attr_accessor :guest # the tests share one boot

  def self.guest_test(title, recording, &body)
    title = "Linux #{KERNEL}: #{title}"
    NEEDS[title] = recording
    test(title, on: :debian, ci: IN_CI.include?(recording), &body)
  end

  guest_test "stacks are Ruby's own", "witness" do
    run = guest.recording("witness")
    cpu = run.profile.cpu.under("Workload.burn")

    assert_backtrace run.truth["callers"], cpu, above: "Store.witness"
    assert_seconds run.truth["cpu_s"], cpu.under("Kernel#catch", "block in Store::Till.discount"), percent: 5
    refute_match(/warning/, run.stderr)
  end

  guest_test "waits have their states and their blame, and time adds up", "locks" do
    run = guest.recording("locks")

    assert_time_adds_up run
    %w[mutex monitor].each do |kind|
      waited = run.truth["threads"]["#{kind}-owner"]["result"].values.sum
      assert_seconds waited, run.profile.wall.thread("#{kind}-victim").state("lock"), percent: 5
      assert_seconds waited, run.profile.lock_blame.thread("#{kind}-owner").under(/\AOwner#/), percent: 5
    end
  end

  guest_test "a command has its stacks from its start, busy or asleep", "command" do
    run = guest.recording("command")

    assert_seconds run.truth["cpu_s"], run.profile.cpu.under("Workload.burn"), percent: 10
    assert_seconds run.truth["asleep_s"], run.profile.wall.leaf("Kernel#sleep"), percent: 5
  end

  guest_test "threads that sleep, read a pipe or pop a Queue have their true GVL wait", "gvl" do
    run = guest.recording("gvl")

    refute_equal "lower-bound", run.stat("gvl_method")
    run.truth["waiters"].each do |name, truth|
      gvl_wait, runnable = %w[gvl_wait runnable].map { |state| run.profile.wall.thread(name).state(state).seconds }
      # Linux 6.12 can count a sleep as time in the run queue, so its figure is only an upper bound.
      # The workload takes that figure off its GVL wait, which leaves the sum of the two exact.
      run_queue_s = run.truth["threads"][name]["run_queue_s"]
      both_s = truth["gvl_wait_s"] + run_queue_s

      assert_operator ((0.95 * both_s) - truth["doubt_s"])..(1.05 * both_s), :cover?, gvl_wait + runnable, name
      assert_operator gvl_wait, :>=, (0.95 * truth["gvl_wait_s"]) - truth["doubt_s"] - run_queue_s, name
      assert_operator runnable, :<=, run_queue_s + (0.05 * both_s), name
    end
  end

  guest_test "allocations have their sites and classes", "allocations" do
    run = guest.recording("allocations")
    objects = run.profile["alloc_objects"]

    assert_within run.truth["allocated"], objects.total, objects, percent: 2
    { "major" => "Small", "minor" => run.truth["minor_class"] }.each do |method, name|
      site = objects.under("Maker##{method}").where(allocation_class: name)
      assert_share run.truth["#{method}s"].fdiv(run.truth["allocated"]), site, of: objects, points: 5
    end
  end

  guest_test "the verifier's work stays near what is on record", "heap" do
    counts = guest.recording("heap").stderr.scan(/prog '(\w+)': -- BEGIN.*?processed (\d+) insns/m).to_h.transform_values(&:to_i)
    header, *rows = File.readlines("#{__dir__}/verifier.txt").grep_v(/\A#/).map(&:split)
    recorded = rows.to_h { |row| [row.first, row[header.index(KERNEL)]] }.reject { |_, count| count == "-" }
    puts "      #{counts.map { |program, count| "#{program} #{count}" }.join(", ")}"

    assert_match(/\A#{Regexp.escape(KERNEL[/[\d.]+/])}\..* #{E2E::Guest::ARM64 ? "aarch64" : "x86_64"}$/, guest.release)
    assert_equal recorded.keys.sort, counts.keys.sort
    counts.each { |program, count| assert_operator count, :<=, 1.5 * Integer(recorded[program]), program }
  end

  guest_test "uprobe links are used where their PID filter is whole", "heap" do
    has_fix = Gem::Version.new(KERNEL[/[\d.]+/]) >= Gem::Version.new("6.10")

    assert_includes guest.recording("heap").stderr, "The kernel #{has_fix ? "has" : "lacks"} uprobe_links."
  end

  guest_test "the agent leaves out a process from when it changes its title", "agent" do
    cpu = guest.period("agent").cpu

    refute_empty cpu.under("Changeling.before")
    assert_empty cpu.under("Changeling.secret")
  end

  guest_test "probes see every collection", "garbage" do
    run = guest.recording("garbage")

    assert_equal run.truth["gc"].values_at("minor", "major").sum, run.profile.gc_count.total
    assert_equal run.profile.gc_count.total, run.profile.gc_count.under(/\AGarbage\./).leaf("[GC]").total
  end

  guest_test "Puma's requests are all counted over TCP, and over a unix socket or else marked", "requests" do
    skip "its Debian has Puma 4, which rbperf does not know" if KERNEL == "5.10-arm64"
    run = guest.recording("requests")
    counts = run.profile["requests"]
    tcp, unix = ["GET /tcp", "GET /unix"].map { |name| counts.where(endpoint: name) }

    assert_equal run.truth["counts"]["GET /tcp"], tcp.total
    if KERNEL.end_with?("-arm64") && !KERNEL.start_with?("6.12") # neither tracepoints for all sockets nor fentry
      assert_equal "unix_socket", run.stat("requests_unseen")
      assert_all(unix, "a lower bound") { |bucket| bucket.labels[:count_is] == "lower_bound" }
    else
      assert_equal run.truth["counts"], counts.where(count_is: nil).by(:endpoint)
    end
  end

  guest_test "so are the calls of the client that made them", "requests" do
    skip "its Debian has Puma 4, which rbperf does not know" if KERNEL == "5.10-arm64"
    run = guest.recording("requests")
    tcp, unix = run.profile["calls"].by(:peer).partition { |peer, _| peer.start_with?("127.0.0.1:") }

    assert_equal [run.truth["counts"]["GET /tcp"]], tcp.map(&:last)
    if KERNEL.end_with?("-arm64") && !KERNEL.start_with?("6.12")
      assert_equal 1, run.profile.comments.grep(/\.calls_unseen=unix_socket\z/).size
    else
      assert_equal [["puma.sock", run.truth["counts"]["GET /unix"]]], unix
    end
  end

  TRACERS.each do |tracer|
    guest_test "samples have the spans that #{tracer} makes", tracer do
      skip "the tracers are not installed: run make stacks" unless File.directory?("#{E2E.stage}/gems/otel-1.1")
      run = guest.recording(tracer)

      run.truth["threads"].values.flat_map { |thread| thread["result"] }.each do |request|
        work = run.profile.cpu.under(request["frame"]).under("Request#heavy")
        assert_empty work.values_of(:span_id) - [request["heavy"], nil]
        assert_over 50, work.where(span_id: request["heavy"], endpoint: request["endpoint"]), of: work
      end
    end
  end

  guest_test "retained objects are in the live heap", "heap" do
    run = guest.recording("heap")
    kept = run.profile["inuse_objects"].pid(run.truth["pid"]).under("Family#both")

    assert_within 40_000, kept.total, kept, percent: 10
  end

  guest_test "timestamps follow a step of the wall clock", "clock" do
    run = guest.recording("clock")

    run.truth["windows"].each do |phase, (from, to)|
      cpu = run.profile.cpu.under("Clock.#{phase}")
      assert_all(cpu, "an end from #{from} to #{to}") do |sample|
        (sample.labels[:end_timestamp_ns] / 1e9).between?(from - 0.05, to + 0.05)
      end
    end
  end

  guest_test "a CPU is sampled when it is plugged in, and when it comes back", "hotplug" do
    run = guest.recording("hotplug")
    ticks = run.profile.ticks

    assert_time_adds_up run
    run.truth["threads"]["worker"]["result"].each_key do |phase|
      assert_share 1.0 / 3, ticks.under("Hotplug.#{phase}"), of: ticks.under("Hotplug.work"), points: 3
    end
  end

  guest_test "time throttled by a cgroup's CPU limit is runnable", "throttled" do
    run = guest.recording("throttled")
    busy = run.truth["threads"]["busy"]
    wall = run.profile.wall.thread("busy")

    assert_operator busy["wall_s"], :>, 1.5 * busy["cpu_s"], "the limit had no effect"
    assert_seconds busy["wall_s"] - busy["cpu_s"], wall.state("runnable").under("Busy#work"), percent: 5
    assert_under 1, wall.state("gvl_wait"), of: wall
  end

  private

  def guest
    KernelTest.guest ||= E2E::Guest.new.tap do |guest|
      skip guest.missing if guest.missing
      NEEDS.select { |title, _| E2E::Runner.due.any? { |entry| entry.title.start_with?(title) } }
           .values.uniq.each { |name| plan(guest, name) }
      guest.boot
    end
  end

  def plan(guest, name)
    case name
    when "witness" then guest.record name, program("witness.rb", 3), FLAGS
    when "locks" then guest.record name, program("lock_blame.rb", 2), FLAGS
    when "command" then guest.launch name, program("at_once.rb", 2), FLAGS
    when "gvl" then guest.record name, program("gvl_wait.rb", 2), FLAGS
    when "allocations" then guest.record name, program("allocations.rb", 1), "-F 999 --overhead 100 --alloc"
    when "garbage" then guest.record name, program("garbage.rb", 0.5, 20_000), FLAGS
    when *TRACERS # from the guest's own /tmp: to load a gem's many files from the host's takes minutes
      system("tar", "-cf", "#{name}.tar", "workloads", *Dir.glob("gems/#{name}*", base: E2E.stage), chdir: E2E.stage, exception: true)
      guest.shell "/tmp/busybox tar -xf #{E2E.stage}/#{name}.tar -C /tmp"
      guest.record name, ["env", "TRACERS=#{name}", *ruby.command("--disable-gems", "/tmp/workloads/spans.rb", "2")], FLAGS
    when "requests"
      guest.shell "/tmp/busybox ip link set lo up"
      guest.record name, program("site/two_sockets.rb", 100), E2E::Processes::DEFAULTS.join(" ")
    when "heap" then guest.record name, program("heap_fork.rb", 40_000), "#{FLAGS} --heap --native --verbose"
    when "clock" then guest.record name, program("clock_step.rb", 1), "#{FLAGS} --timeline"
    when "hotplug" then guest.record name, program("cpu_hotplug.rb", 1), FLAGS
    when "agent"
      steps = "STEPS=wait:ready,work:before:1,title:private,work:secret:0.3"
      guest.agent name, ["env", steps, *program("changeling.rb")], "exclude_command = private*"
    when "throttled"
      guest.shell "cd /sys/fs/cgroup; echo +cpu >cgroup.subtree_control; mkdir half; echo 50000 100000 >half/cpu.max"
      in_cgroup = ["sh", "-c", 'echo $$ >/sys/fs/cgroup/half/cgroup.procs && exec "$@"', "sh"]
      guest.record name, [*in_cgroup, *program("busy.rb", 4)], FLAGS
    end
  end

  def program(name, *args) = ruby.command("--disable-gems", workload(name), *args.map(&:to_s))
end
