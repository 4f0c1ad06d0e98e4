#!/usr/bin/ruby
# frozen_string_literal: true

# What `rbperf report` says of each file in tests/stored, value by value. See tests/stored/README.md.

require "json"
require "minitest"
require "open3"
require_relative "decoders"

class GoldenTest < Minitest::Test
  ROOT = File.expand_path("../../..", __dir__)
  RBPERF = ENV.fetch("RBPERF", "#{ROOT}/build/rbperf")
  PINNED = %w[requests slowest_requests capacity threads endpoints other_threads stackless waits methods memory findings verdict notes].freeze
  # A report shows these by endpoint, or with only some of their samples.
  REQUEST_TYPES = %w[requests request_time queue_time kept_requests kept_wall kept_blame kept_calls].freeze
  # A spool's periods are reported together.
  INPUTS = Dir.glob("{*.pb.gz,*.partial,spool-*}", base: "#{ROOT}/tests/stored").to_h do |name|
    [name, Dir.glob("#{name}{,/*/*.pb.gz}", base: "#{ROOT}/tests/stored").grep(/\.(gz|partial)\z/)]
  end

  def self.test(title, &body) = define_method("test_ #{title}", &body)

  INPUTS.each do |name, files|
    test "#{name} has its expected report" do
      expected = "tests/offline/golden/expected/#{name}.txt"
      actual = lines_of(report(files).slice(*PINNED)).map { "#{_1}\n" }.join
      File.write("#{ROOT}/#{expected}", actual) if ENV["RENEW"]
      difference, status = Open3.capture2e("diff", "-U1", "--label", expected, "--label", "now", expected, "-", stdin_data: actual, chdir: ROOT)

      assert status.success?, "the report has changed:\n#{difference}  fix: if that is meant, run `make renew-golden`"
    end

    test "#{name} has the methods that an independent decoder finds, in every sample type" do
      (decode(files).first.units.keys - REQUEST_TYPES).each do |type|
        samples = samples_of(files, type)
        next if samples.empty?

        methods = report(files, "--type", type)["methods"]

        assert_equal samples.total, methods["total"], type
        assert_rows samples, methods["rows"], type
      end
    end

    test "#{name} has the states that an independent decoder finds" do
      summary, wall = report(files), samples_of(files, "wall")
      busy, idle = summary["threads"].values_at("states", "idle_states")

      assert_equal wall.by(:state), nonzero(busy.merge(idle) { |_, *times| times.sum })
      assert_equal wall.where(endpoint: String).values_of(:endpoint).to_h { [_1, wall.where(endpoint: _1).by(:state)] },
                   summary["endpoints"].to_h { [_1["name"], nonzero(_1["states"])] }
    end
  end

  test "the counts and times of requests are those that an independent decoder finds" do
    files = INPUTS.fetch("profile-1-requests.pb.gz")
    requests = report(files)["requests"]

    { "requests" => "count", "request_time" => "total_ns", "queue_time" => "queue_ns" }.each do |type, key|
      assert_equal samples_of(files, type).by(:endpoint), requests.to_h { _1.values_at("name", key) }, type
    end
  end

  test "every kind of finding that the manual lists is in an expected report" do
    documented = File.read("#{ROOT}/docs/report.md")[/^### Findings.*?^## /m].scan(/^\| `(\w+)`/).flatten

    assert_equal documented.sort, INPUTS.values.flat_map { report(_1)["findings"] }.map { _1["kind"] }.uniq.sort
  end

  private

  def report(files, *flags)
    output, errors, status = Open3.capture3(RBPERF, "report", *files, "--all", "-f", "json", *flags, chdir: "#{ROOT}/tests/stored")

    assert status.success?, errors
    JSON.parse(output)
  end

  def decode(files) = @decode ||= files.map { (_1.end_with?(".partial") ? Golden::Partial : Golden::Pprof).new("#{ROOT}/tests/stored/#{_1}") }
  def samples_of(files, type) = E2E::Samples.new(decode(files).flat_map { _1[type].to_a }, type)
  def nonzero(values) = values.reject { |_, value| [0, nil, false].include?(value) }

  # A line for each object, with its figures and names, and what it contains indented below. Zeros and nulls are left out.
  def lines_of(object)
    nonzero(object).flat_map do |key, value|
      (value.is_a?(Array) ? value : [value]).flat_map do |item|
        next "#{key}: #{item.to_json}" unless item.is_a?(Hash)

        nested, plain = nonzero(item).partition { |_, member| member.is_a?(Enumerable) }
        [["#{key}:", *plain.map { |name, member| "#{name}=#{member.to_json}" }].join(" "), *lines_of(nested.to_h).map { "  #{_1}" }]
      end
    end
  end

  # A recursive method counts once in its total.
  def assert_rows(samples, rows, type)
    own = samples.by { _1.leaf&.code }
    stacks = samples.flat_map { |sample| sample.frames.map(&:code).uniq.product([sample]) }.group_by(&:first)
    expected = stacks.map { |code, pairs| [*code.first(2), own.fetch(code, 0), pairs.sum { |_, sample| sample.value }] }

    assert_equal expected.sort, rows.map { _1.values_at("name", "file", "self", "total") }.sort, type
    assert_equal rows.map { _1["self"] }.sort.reverse, rows.map { _1["self"] }, "#{type}: the order"
    rows.select { _1["self"].positive? }.each { |row| assert_hottest_line samples, row }
  end

  # Of lines that are equally hot, any will do.
  def assert_hottest_line(samples, row)
    namesakes = samples.leaf(row["name"]).select { _1.leaf.file == row["file"] }.group_by { _1.leaf.code }.values
    hottest = namesakes.flat_map do |own|
      lines = E2E::Samples.new(own, "").by { _1.leaf.line }
      lines.select { |_, value| value == lines.values.max }.keys
    end

    assert_includes hottest, row["line"], row["name"] unless hottest.include?(0)
  end
end

Minitest.seed = 0 if Minitest.respond_to?(:seed=)
exit Minitest.run(["--no-plugins", *ARGV])
