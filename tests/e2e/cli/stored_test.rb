# frozen_string_literal: true

require_relative "../backends/backends"

# What released versions stored, and what programs were written against, must go on working. The values in
# their reports are checked by tests/offline/golden.
class StoredTest < E2E::Test
  include E2E::Backends

  STORED = "#{E2E::ROOT}/tests/stored".freeze

  Dir["#{STORED}/*.pb.gz"].sort.each do |file|
    test "#{File.basename(file)} opens whole", on: :debian do
      assert_success rbperf("report", file, "-o", "copy.pb.gz")
      stored, copy = [file, path("copy.pb.gz")].map { |name| E2E::Profile.new(name) }

      stored.units.each_key { |type| assert_equal contents(stored[type]), contents(copy[type]), type }
      assert_empty stored.comments.map { _1.sub(/\A(#part=\h+) 0 /, '\1 1 ') } - copy.comments # 0 is as recorded, 1 a whole copy
      assert_includes rbperf("report", file).stdout, stored.cpu.by { _1.leaf.name }.keys.first[0, 20]
    end
  end

  test "a partial recording of format 1 opens whole", on: :debian do
    assert_success rbperf("report", "#{STORED}/partial-1.partial", "-o", "copy.pb.gz")
    copy = E2E::Profile.new(path("copy.pb.gz"))

    assert_equal copy.stat("ticks"), copy.ticks.total
    assert_seconds copy.seconds, copy.wall.thread("main"), percent: 1
    refute_empty copy.cpu.under("Catalog#edit_distance")
    refute_empty copy["inuse_objects"]
  end

  test "a layout of format 1 still records", only: ->(ruby) { ruby.system? && ruby.version.start_with?("3.1.") } do
    run = attach("busy.rb", 0.3, flags: ["--layout", "#{STORED}/layout-1.layout"])

    assert_over 90, run.profile.cpu.under("Busy#work"), of: run.profile.cpu
  end

  test "a spool of format 1 is sent whole", on: :debian do
    FileUtils.cp_r("#{STORED}/spool-1", path("spool"))
    otlp = mock(Mocks::Otlp)
    configure(output(otlp), ini("spool", path: path("spool")))
    stop_agent(start_agent)

    assert_no_violations
    assert_equal Periods.new("#{STORED}/spool-1").wall.total, otlp.samples("wall").total
    assert_equal ledger("otlp")["accepted"], ledger("otlp")["delivered"]
  end

  test "every released flag, JSON key, sample type and config key is still there", on: :debian do
    promised = File.readlines("#{STORED}/interface.txt").flat_map { |line| line.split.then { |kind, *names| names.map { "#{kind} #{_1}" } } }

    assert_empty promised - interface.flat_map { |kind, names| names.map { "#{kind} #{_1}" } }
    assert_operator promised.size, :>, 200
  end

  private

  def contents(samples) = samples.by { |sample| [sample.frames.map { [_1.name, _1.file, _1.line] }, sample.labels] }

  # The first --help is a value for a flag that wants one.
  def takes?(command, flag) = !rbperf(command, flag, "--help", "--help").stderr.include?("unknown option")

  def released_flags_taken_by(command)
    refute takes?(command, "--no-such-flag")
    File.readlines("#{STORED}/interface.txt").map(&:split).select { _1.first == command }.flat_map { _1.drop(1) }.select { takes?(command, _1) }
  end

  def interface
    configure(%w[pyroscope otlp datadog].map { ini(_1, url: "http://127.0.0.1:1") }.join, ini("spool", path: path("spool")), HTTP)
    config = rbperf("agent", "--config", path("agent.ini"), "--check").stdout.split(/^(?=\[)/).to_h do |section|
      [section[/\A\[\w+\]/], section.scan(/^(\w+) = /).flatten]
    end
    profile = attach("heap_fork.rb", 20_000, flags: %w[--heap --timeline]).profile
    snapshot = JSON.parse(rbperf("snapshot", "-p", start_busy_ruby.pid, "--heap", "--json").stdout)
    flags = %w[record report diff snapshot top agent doctor layout].to_h { [_1, released_flags_taken_by(_1)] }

    { **flags, **config, "type" => profile.units.keys, "label" => profile.records.flat_map { _1.labels.keys }.uniq,
      "summary.json" => paths_in(%w[everything requests calls pool].map { JSON.parse(rbperf("report", "#{STORED}/profile-1-#{_1}.pb.gz", "-f", "json").stdout) }),
      "snapshot.json" => paths_in(snapshot) }
  end

  def paths_in(value)
    return value.flat_map { |item| paths_in(item) }.uniq if value.is_a?(Array)

    value.is_a?(Hash) ? value.flat_map { |key, inner| [key, *paths_in(inner).map { "#{key}.#{_1}" }] } : []
  end
end
