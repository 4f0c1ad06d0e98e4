# frozen_string_literal: true

require_relative "reporting"

# Files of other tools, and rbperf's own folded stacks.
class ReadingTest < E2E::Test
  include Reporting

  FOREIGN = { "alloc-samples" => "count", "wall-time" => "nanoseconds", "heap-live-size" => "bytes" }.freeze

  test "two counts a line are refused, whatever their spacing, and the fix reads either", on: :debian do
    text = "# before and after\n<main>;Cart#total 30 90\n<main>;Mailer#deliver 50 50\n<main>;Shop#browse 0 20\n"

    [text, text.gsub(/ (\d)/, "\t\\1"), text.gsub(/(\d+) /, '\1.5  '), "#{text}WARN -- : dropped 12\n", "a 1 2\r\n"].each do |variant|
      assert_refused rbperf("report", saved("two.folded", variant)), /two counts a line/, fix: /rbperf diff/
    end
    refusal = rbperf("report", saved("two.folded", text)).stderr
    sides = refusal.scan(/sed -E '(.*?)'/).flatten.map { |script| folded(saved("one.folded", execute("sed", "-E", script, "two.folded").stdout)) }

    assert_includes refusal, "line 2 has 30 and 90"
    assert_equal([[30, 50], [90, 50, 20]], sides.map(&:values))
  end

  test "a name may end in a number", on: :debian do
    assert_equal({ "Thread 1" => 5, "Thread 1;step" => 2 }, folded(saved("a.folded", "Thread 1 5\nThread 1;step 2\n")))
    assert_empty summary_of(path("a.folded"))["notes"]
    assert_match(/end in two numbers.*: 1\./, summary_of(saved("b.folded", "main;step 7 5\nmain;work 3\n"))["notes"].join)
    own = build(types: { "samples" => "count" }, default: "samples") { |builder| builder.add("main", "step 7", samples: 5) }

    assert_equal({ "main;step 7" => 5 }, folded(saved("own.folded", report(own, "-f", "folded"))))
  end

  test "counts may have fractions, and such a file merges and compares with a whole one", on: :debian do
    [%w[2.5 1 0.5], %w[.25 0.1 5e-2], %w[2.5e-05 1E-5 0.000005], %w[2500.0 1e3 500.]].each do |counts|
      file = saved("parts.folded", %w[total deliver browse].zip(counts).map { "main;#{_1} #{_2}\n" }.join)

      assert_equal [%w[62.5 total], %w[25.0 deliver], %w[12.5 browse]], report(file).scan(/ ([\d.]+)%  (\w+)$/), counts
    end
    files = [saved("parts.folded", "a 1.5\nb 0.5\n"), saved("whole.folded", "a 1\nb 7\n")]

    [files, files.reverse].each { |order| assert_equal [%w[75.0 b], %w[25.0 a]], report(*order).scan(/ ([\d.]+)%  (\w+)$/) }
    assert_includes rbperf("diff", *files).stdout, "(+300.0%)"
  end

  test "stray lines are left out with one warning and a note, but not a stack with a bad count", on: :debian do
    ["WARN -- : the sampler fell behind, carrying on", "W, [2026-03-01T10:00:00 #7]  WARN -- : dropped 12", "2026-03-01 10:00:00 sampling PID 4127",
     "app.rb:3: warning: waited; retry 2", "main;cut sho"].each do |stray|
      child = rbperf("report", saved("untidy.folded", "main;a 3\n#{stray}\nmain;b 1\n"), "-f", "json")
      summary = JSON.parse(child.stdout)

      assert_equal 4, summary.dig("methods", "total"), stray
      assert_match(/\Arbperf: warning: left out line 2 of [^\n]*\n\z/, child.stderr)
      assert_match(/not folded stacks.*: 1\./, summary["notes"].join)
    end
    %w[1,200 -3 12ms 0x1f].each { |count| assert_refused rbperf("report", saved("bad", "a;b 3\na;c 4\na;d #{count}\n")), /line 3/ }
  end

  test "rbperf's own folded stacks keep their type and unit, also sorted or joined", on: :debian do
    file = build(types: { "wall" => "nanoseconds", "alloc_space" => "bytes" }, default: "wall") do |builder|
      builder.add("main", "work", wall: 2 * SECOND, alloc_space: 5000)
    end
    texts = { "wall" => ["nanoseconds", 2 * SECOND], "alloc_space" => ["bytes", 5000] }.map do |type, (unit, value)|
      text = report(file, "-f", "folded", "--type", type)

      assert_equal(value, text.lines.sum { |line| Integer(line.split.last) })
      assert_equal [type, unit, 2 * value], summary_of(saved("own", (text.lines * 2).sort.join))["methods"].values_at("type", "unit", "total")
      text
    end

    assert_refused rbperf("report", saved("both", texts.join)), /two sample types/
    assert_refused rbperf("report", saved("own", texts.first), saved("other", "main;work 3\n")), /no sample type in common/
  end

  test "an empty default type gives way to one with values, and is never compared", on: :debian do
    before, after = [1, 3].map { |seconds| foreign("#{seconds}.pb.gz", "alloc-samples": 5, "wall-time": seconds * SECOND) }
    summary = summary_of(before)

    assert_equal ["wall-time", SECOND], summary["methods"].values_at("type", "total")
    assert_match(/default sample type, heap-live-size, is empty/, summary["notes"].join)
    assert_match(/fix: .*: alloc-samples wall-time$/, rbperf("report", before, "--type", "heap-live-size").stderr)
    assert_refused rbperf("diff", before, after, "--fail-over", 10, "-o", "diff.txt"), /wall-time in work grew by 200/
    assert_refused rbperf("diff", before, after, "--type", "heap-live-size"), /no values of heap-live-size/, fix: /wall-time/
    assert_refused rbperf("diff", foreign("heap.pb.gz", "heap-live-size": 9), after), /no values of heap-live-size/
    assert_refused rbperf("diff", before, foreign("zeros.pb.gz")), /has no samples/
  end

  test "--all lists the methods that only call others", on: :debian do
    before, after = [1, 2].map do |seconds|
      build("#{seconds}.pb.gz") { |builder| spend builder, seconds, "main@app.rb:1", "Shop#checkout@shop.rb:7", "Cart#total@cart.rb:3" }
    end

    assert_match(/ 0\.0% 100\.0%  Shop#checkout  shop\.rb:7$/, report(before, "--all"))
    refute_match(/Shop#checkout/, report(before))
    assert_equal({ "Cart#total" => SECOND, "Shop#checkout" => 0, "main" => 0 },
                 summary_of(before, "--all").dig("methods", "rows").to_h { _1.values_at("name", "self") })
    assert_match(/\+100\.0% .* Shop#checkout /, rbperf("diff", before, after, "--all").stdout)
  end

  private

  def foreign(name, **values) = build(name, types: FOREIGN, default: "") { |builder| builder.add("main", "work", **values) }
end
