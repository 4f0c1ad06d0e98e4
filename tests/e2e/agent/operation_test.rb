# frozen_string_literal: true

require_relative "../helper"
require_relative "../support/agent"

class OperationTest < E2E::Test
  include E2E::Agent

  EXAMPLES = "#{E2E::ROOT}/examples/systemd".freeze
  CLEAN = "[agent]\nperiod = 30s\nendpoint_frame = Shop#price\n[select]\ninclude_command = *puma 6*\n[directory]\npath = /p\n"

  test "with no config it writes to a directory, which report reads", on: :debian do
    script = <<~SH
      #{ruby.path} -e 'def spin; loop {}; end; spin' &
      exec #{rbperf_path} agent -o profiles
    SH
    agent = start("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, as: E2E::Recorder)
    agent.wait_for(/^Profiling .* at 19 Hz, in periods of 15(\.0+)? s/)
    pid = Integer(File.read("/proc/#{agent.pid}/task/#{agent.pid}/children"))
    spinner = Integer(File.read("/proc/#{pid}/task/#{pid}/children"))
    wait_for_cpu spinner, 1
    Process.kill("TERM", pid)
    assert_success agent.wait

    assert_match(/Object#spin/, rbperf("report", "profiles", "--from", "10m").stdout)
    assert_refused rbperf("report", "profiles", "--from", "20m", "--to", "10m"), /no samples match/, fix: /choose a time with data/
  end

  test "a reload changes outputs and rules, and a bad one changes nothing", on: :debian do
    kept, dropped = [60, 61].map { |seconds| start_workload("busy.rb", seconds, through: in_cgroup) }
    write_agent_config(period: "250ms")
    agent = start_agent
    write_agent_config(period: "soon", directory: "never")
    agent.signal("HUP")
    agent.wait_for(/warning: .*agent.ini:2: bad value 'soon' for period; the settings stay as they were/)
    wait_for_periods(2)
    reload(agent, "moved") { write_agent_config(period: "250ms", directory: "moved") }
    reload(agent, "narrow") { write_agent_config("exclude_command = * 61", period: "250ms", frequency: 49, directory: "narrow") }
    outputs = Dir["/proc/#{agent.pid}/task/*/stat"].map { |file| File.read(file) }.grep(/\(rbperf-output\)/)
    assert_equal [Process.getpriority(Process::PRIO_PROCESS, 0)], outputs.map { |stat| Integer(stat.split[18]) }.uniq, "nice"
    last = stop_agent(agent, "narrow").to_a.last
    before = %w[profiles moved].flat_map { |name| Periods.new(path(name)).to_a }

    refute_path_exists path("never")
    assert_equal 1, (before.sum { |period| period.stat("reloads_failed") })
    before.each { |period| assert_equal [kept.pid, dropped.pid].sort, period.wall.values_of(:pid).sort }
    assert_equal [[kept.pid], 49], [last.wall.values_of(:pid), last.stat("frequency_hz")]
  end

  test "the unit's capabilities are enough for another user's Ruby", only: ON_HOST do
    skip "this Ruby is not readable by other users" unless execute(*as_nobody, ruby.path, "-v").status.success?
    target = start_workload("garbage.rb", 0.3, 20_000, through: in_cgroup + as_nobody, env: { "DD_SERVICE" => "shop" })
    write_agent_config(frequency: 999)
    agent = start_agent(through: with_only(unit_capabilities))
    target.work

    refute_empty stop_agent(agent).cpu.where(service_name: "shop").under("Garbage.churn")
  end

  test "four capabilities will do, and no three of them", on: :debian do
    start_workload("busy.rb", 60, through: in_cgroup + as_nobody)
    write_agent_config

    assert_empty NEEDED - unit_capabilities
    refute_empty stop_agent(start_agent(through: with_only(NEEDED))).wall.under("Workload.ready")
    NEEDED.each do |lacking|
      agent = start(*with_only(NEEDED - [lacking]), rbperf_path, "agent", "--config", "agent.ini")
      assert agent.wait_for(/this process lacks #{lacking}|cannot read the memory of PID \d+: Permission denied; it is left out/)
      agent.kill
    end
  end

  test "systemd accepts the unit, and the agent its config", on: :debian do
    assert_success rbperf("agent", "--check", "--config", "#{EXAMPLES}/agent.ini")
    skip "needs systemd-analyze" unless File.executable?("/usr/bin/systemd-analyze")
    File.write(path("rbperf-agent.service"), File.read("#{EXAMPLES}/rbperf-agent.service").gsub("/usr/local/bin/rbperf", rbperf_path))
    verified = execute("systemd-analyze", "verify", "--man=no", path("rbperf-agent.service"))

    assert_success verified
    refute_match(/rbperf-agent/, verified.stderr)
  end

  test "a config reads the same however it was typed or saved", on: :debian do
    expected = check(CLEAN).stdout
    ["period = 30s", "frequency = 19", "endpoint_frame = Shop#price", "include_command = *puma 6*", "path = /p"]
      .each { |line| assert_includes expected, "#{line}\n" }

    [CLEAN.gsub("\n", "\r\n"), CLEAN.tr("\n", "\r"), CLEAN.chomp, "\uFEFF#{CLEAN}", "\uFEFF#{CLEAN}".encode("UTF-16LE"),
     CLEAN.gsub("\n", "  # why\n"), CLEAN.gsub("\n", "\t; why\n\n"), CLEAN.gsub(/^/, "    "), CLEAN.gsub("\n", " \t\n"),
     CLEAN.gsub(/^\w+ |\[\w+\]/, &:upcase), CLEAN.gsub(/= (.*)/, '= "\1" # why'), CLEAN.gsub("\n", " # it\u2019s\u00A0so\n"),
     CLEAN.gsub(" = ", ": "), CLEAN.sub("30s", "0.5 min"), CLEAN.tr("_", "-"), CLEAN.gsub(/\[(\w+)\]/, '[ \1 ]'),
     "\uFEFF#{CLEAN}".encode("UTF-16BE"), "# #{"long " * 100}\n#{CLEAN}"]
      .each { |text| assert_equal expected, check(text).stdout, text.inspect }
  end

  test "--check prints every setting, as a config that means the same", on: :debian do
    File.write(path("token"), "hush", perm: 0o600)
    printed = check(<<~INI).stdout
      [select]
      exclude_command = "*job #1"
      [OTLP  eu]
      url = HTTP://127.0.0.1:1/
      token_file = #{path("token")}
      max_request_size = 1.5 MB
      [datadog]
      url = unix://#{path("apm.socket")}
      [kubernetes]
      url = http://127.0.0.1:1
      node = node-1
      labels = team, tier
      labels = app
    INI

    ['exclude_command = "*job #1"', "[otlp eu]\nurl = http://127.0.0.1:1", "max_request_size = 1536K", "interval = 60s",
     "[kubernetes]\nenabled = yes", "labels = team\nlabels = tier\nlabels = app"].each { |lines| assert_includes printed, "#{lines}\n" }
    assert_equal printed, check(printed).stdout
  end

  test "a config error names the file, the line and the fix", on: :debian do
    {
      "[agent]\n\nperiod = 1ms" => [/:3: bad value '1ms' for period/, /250ms to 1h/],
      "[agent]\nbuffer = 8" => [/:2: bad value '8' for buffer/, /8M/],
      "[agent]\nfrequncy = 9" => [/:2: \[agent\] has no key 'frequncy'/, /frequency/],
      "[agent]\nheap = 1\nheap = 0" => [/:3: heap is already set, on line 2/, /remove/],
      "[agent]\nheap = on\nprobes = off" => [/:3: alloc and heap need a probe/, /probes = yes/],
      "[agent]\nhost =" => [/:2: this key has no value/, /remove the line/],
      "[agent]\nhost = \"web" => [/:2: the value is only partly in quotes/, /close/],
      "[agent]\nhost = \u201Cweb\u201D" => [/:2: this line has a curly quote, .* \(U\+201C\)$/, /plain "/],
      "[agent]\nhost = \"web\u201D" => [/:2: this line has a curly quote, .* \(U\+201D\)$/, /plain "/],
      "[agent]\nhost\u00A0= web" => [/:2: this line has a no-break space/, /plain space/],
      "[agent]\nhost = web\u00A0# why" => [/:2: this line has a no-break space/, /plain space/],
      "\n[otlp\u00A0eu]" => [/:2: this line has a no-break space/, /plain space/],
      "[agent]\n\uFEFF[select]" => [/:2: this line has a stray byte-order mark/, /type the line again/],
      "[agent]\nhunter2" => [/:2: this line is neither a setting nor a section$/, /key = value/],
      "[agent]\nhost = #{"x" * 9000}" => [/:2: the line is too long/, /shorten/],
      "period = 5s" => [/:1: this key is in no section/, /\[agent\]/],
      "[agnet]\nperiod = 5s" => [/:1: there is no section \[agnet\]/, /\[agent\]/],
      "[agent] period = 5s" => [/:1: there is more on the line of this section/, /line of its own/],
      "[directory]\npath = /p\n[datadog]\n" => [/:3: \[datadog\] has no url/, /remove the section, or add/],
      "[directory]\npath = /p\n[http]\npprof = no" => [/:3: \[http\] has no listen/, /9494/],
      "[directory]\npath = ~/profiles" => [/:2: ~ and \$ are not expanded/, /in full/],
      "[otlp]\ntoken_file = /hunter2+x=" => [/:2: token_file names no file$/, /put the secret in a file/],
      "[otlp]\nheaders_file = X-Key: hunter2" => [/:2: headers_file names no file$/, /put the secret in a file/],
      "[otlp]\nurl = https://me:hunter2@127.0.0.1" => [/:2: url has a user name or a query in it$/, /password_file/],
      "[select]\nexclude_cgroup = /a, /b" => [/:2: exclude_cgroup takes one value/, /repeat the key/],
      "[select]\nexclude_namespace = pid:4026531836" => [/:2: 'pid:4026531836' can match no namespace/, /pid:\[/],
      "[select]\ninclude_cgroup = shop.service" => [/:2: 'shop.service' can match no cgroup/, /system.slice/],
      "[select]\nexclude_user = no-such-user" => [/:2: there is no user/, /numeric/],
      "[directory]\npath = /p\n[select]\ninclude_namespace = shop" => [/:4: a pod's namespace/, /\[kubernetes\]/],
      "[agent]\nperiod = 1h\n[pyroscope]\nurl = http://127.0.0.1:1" => [/:3: \[pyroscope\] would get nothing/, /30m/],
      "" => [/: the profiles have nowhere to go/, /-o DIR/],
      "\0\1\2" => [/ is not text/, /UTF-8/]
    }.each { |text, (cause, fix)| assert_refused check(text), /agent\.ini#{cause}/, fix: fix }
  end

  private

  def unit_capabilities = File.read("#{EXAMPLES}/rbperf-agent.service")[/^CapabilityBoundingSet=(.*)/, 1].split

  def check(text)
    File.binwrite(path("agent.ini"), text)
    rbperf("agent", "--check", "--config", path("agent.ini"))
  end

  def reload(agent, directory)
    done = agent.stderr.scan("Reloaded").size
    yield
    agent.signal("HUP")
    E2E.wait_until("the reload") { agent.stderr.scan("Reloaded").size > done }
    wait_for_periods(2, directory)
  end
end
