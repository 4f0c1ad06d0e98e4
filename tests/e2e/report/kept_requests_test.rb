# frozen_string_literal: true

require_relative "reporting"
require_relative "request_builder"

# Made-up requests through filters, merges and other formats.
class KeptRequestsTest < E2E::Test
  include Reporting

  Builder = E2E::RequestBuilder
  MS = Builder::MS
  TRACE = "ab" * 16
  ROOT_SPAN = "00f067aa0ba902b7"

  test "--endpoint and --pid keep exactly their requests, also through a file", on: :debian do
    { %w[--endpoint Shop#buy] => [{ "Shop#buy" => 3 }, [1, 2]], %w[--pid 11] => [{ "Shop#buy" => 1, "Shop#list" => 1 }, [2, 3]],
      %w[--pid 10 --endpoint Shop#buy] => [{ "Shop#buy" => 2 }, [1]] }.each do |flags, expected|
      report(mixed, *flags, "-o", path("part.pb.gz"))

      assert_equal expected, counts_and_ids(mixed, *flags), flags
      assert_equal expected, counts_and_ids(path("part.pb.gz")), flags
      assert_equal summary_of(mixed, *flags)["requests"], summary_of(path("part.pb.gz"))["requests"]
    end
  end

  test "any other filter drops the counts and says so, and keeps a request whole or not at all", on: :debian do
    { %w[--state io] => [], %w[--focus Shop] => [], %w[--thread job] => [3], ["--span", TRACE] => [1], ["--span", ROOT_SPAN] => [1] }.each do |flags, ids|
      copy = rbperf("report", mixed, *flags, "-o", path("part.pb.gz"))

      assert_equal [{}, ids], counts_and_ids(mixed, *flags), flags
      assert_match(/Counts of requests are left out/, copy.stderr)
      assert_match(/counts of requests are left out/, summary_of(path("part.pb.gz"))["notes"].join)
      summary_of(path("part.pb.gz"))["slowest_requests"].each { assert_equal _1["duration_ns"], _1["states"].values.sum }
    end
  end

  test "a cut timeline has no counts, and each kept request is in the part where it ended", on: :debian do
    file = Builder.write(path("timeline.pb.gz")) do |profile|
      { 1 => 1000, 2 => 2900, 3 => 5000 }.each do |id, at|
        profile.request(took(200), id: id, at: at, end_timestamp_ns: ((Builder::START.to_i * 1000) + at + 200) * MS)
      end
    end

    assert_equal [{}, [1]], counts_and_ids(file, "--to", "3s")
    assert_equal [{}, [2, 3]], counts_and_ids(file, "--from", "3s")
    assert_equal [{ "Shop#buy" => 3 }, [1, 2, 3]], counts_and_ids(file, "--to", "1m")
  end

  test "--slower-than lists the kept requests over a length, and counts all that were", on: :debian do
    text = report(mixed, "--slower-than", "150ms")

    assert_match(/\A3 of 4 requests took over 150 ms, and 2 of those kept their stacks/, text)
    assert_match(/^ +1 .* 400 ms .*Shop#buy\n +390 ms  io +Shop#buy \(shop.rb:2\)\n +2 .* 300 ms /, text)
    assert_match(/2 of them, +97% of the time  io +Shop#buy \(shop.rb:2\)\nAll are of Shop#buy/, text)
    assert_match(/--request 1$/, text)
    assert_match(/none took over 5.00 s/, report(mixed, "--slower-than", "5s"))
    { [] => [3, nil, [1, 2]], %w[--pid 11] => [1, nil, [2]], %w[--endpoint Shop#list] => [0, nil, []], %w[--from 2s] => [1, "lower_bound", [2]] }
      .each do |flags, expected|
        summary = summary_of(mixed, "--slower-than", "150ms", *flags)
        assert_equal expected, [*summary["slower_than"].values_at("count", "count_is"), summary["slowest_requests"].map { _1["id"] }], flags
      end
    assert_equal "estimate", summary_of(mixed, "--slower-than", "200ms").dig("slower_than", "count_is")
  end

  test "in other formats both flags are filters, and leave only those requests' time", on: :debian do
    file = Builder.write_example(path("example.pb.gz"))
    total = ->(*flags) { folded(file, *flags).values.sum / MS }

    assert_equal([700, 200, 90, 100, 300], [[], %w[--type cpu], %w[--type lock_blame], %w[--state lock], %w[--focus PG]].map { total.call("--request", 7, *_1) })
    assert_equal [10, 700, 710], [total.call("--request", 8), total.call("--slower-than", "50ms"), total.call("--slower-than", 0)]
    assert_equal [*([20, 30] * 10), 100, 99, 1], JSON.parse(report(file, "--request", 7, "-f", "speedscope")).dig("profiles", 0, "weights").map { _1 / MS }
    markers = JSON.parse(report(file, "--request", 7, "-f", "timeline")).dig("threads", 0, "markers")

    assert_equal [[500], [600], "Stock#count"], [*markers.values_at("startTime", "endTime"), markers.dig("data", 0, "method")]
    report(file, "--request", 7, "-o", path("one.pb.gz"))
    one = E2E::Profile.new(path("one.pb.gz"))

    assert_equal [700 * MS, 700 * MS, 0], [one.duration_ns, one.wall.total, one["requests"].total]
    assert_equal({ %w[Shop#restock Shop#buy] => 90 * MS }, one.lock_blame.by { _1.labels.values_at(:endpoint, :victim_endpoint) })
    assert_equal summary_of(file, "--request", 7).dig("request", "steps"), summary_of(path("one.pb.gz"), "--request", 7).dig("request", "steps")
    assert_equal folded(file, "--type", "wall"), folded(file, path("one.pb.gz"), "--type", "wall")
  end

  test "a request that is not there, or cannot be asked for, gets a cause and a fix", on: :debian do
    old = build { |builder| spend builder, 1, "a" }

    assert_refused rbperf("report", mixed, "--request", 99), /no kept request matches --request 99/, fix: /--slower-than 0; among them are 1 \(Shop#buy, 400 ms\)/
    assert_refused rbperf("report", mixed, "--slower-than", "5s", "-f", "folded"), /no samples of a kept request/
    assert_refused rbperf("report", old, "--request", 1), /requests were not recorded/, fix: /--no-requests/
    assert_refused rbperf("report", mixed, "--request", TRACE), /--request/, fix: /--span/, status: 2
    assert_refused rbperf("report", mixed, "--slower-than", "14:05"), /--slower-than/, fix: /500ms/, status: 2
    assert_refused rbperf("report", mixed, "--request", 1, "--state", "io"), /whole/, fix: /folded/, status: 2
    assert_refused rbperf("report", mixed, period(1, ids: [1]), "--request", 1), /2 kept requests have the id 1/
  end

  test "a merge adds the counts and keeps as many requests as one recording, whatever was merged first", on: :debian do
    files = (0..5).map { period(_1) }
    report(*files, "-o", path("all.pb.gz"))
    report(*files.values_at(4, 1, 2), "-o", path("some.pb.gz"))
    report(files[5], path("some.pb.gz"), files[0], files[3], files[1], "-o", path("chain.pb.gz"))
    all, chain = %w[all chain].map { E2E::Profile.new(path("#{_1}.pb.gz")) }
    ids = (0..5).flat_map { period_ids(_1) }
    kept = ->(*reasons) { all["kept_requests"].select { reasons.include?(_1.labels[:kept_as]) }.values_of(:request_id).sort }

    assert_equal ids.size, all["requests"].total
    assert_equal ids.max_by(10) { length_of(_1) }.sort, kept.call("slowest", "both")
    assert_equal ids.min(10), kept.call("ordinary", "both")
    assert_equal(all["kept_requests"].sum { _1.labels[:latency_ns] }, all["kept_wall"].total)
    assert_equal(*[all, chain].map { |profile| profile.records.map { [_1.labels, _1.values] } })
    dropped = (ids - all["kept_requests"].values_of(:request_id)).first

    assert_equal dropped, summary_of(*files, "--request", dropped).dig("request", "id")
  end

  test "one service's requests do not push out another's", on: :debian do
    files = (0..2).map { period(_1, service_name: _1.zero? ? "small" : "large") }
    report(*files, "-o", path("all.pb.gz"))

    assert_equal counts_and_ids(files[0]), counts_and_ids(path("all.pb.gz"), "--service", "small")
  end

  test "counts that cover only some of the files are a lower bound", on: :debian do
    old = build(start: Builder::START - 60) { |builder| spend builder, 1, "a", endpoint: "Shop#buy" }
    report(period(1), "--thread", "web", "-o", path("uncounted.pb.gz"))

    [old, path("uncounted.pb.gz")].each do |other|
      assert_equal([[8, "lower_bound"]], summary_of(other, period(0))["requests"].map { _1.values_at("count", "count_is") })
      assert_match(/\AAt least \d+ requests took/, report(other, period(0), "--slower-than", 0))
    end
  end

  test "in a directory, a period that is partly in the range counts whole, and the notes say so", on: :debian do
    (0..3).each { period(_1) }
    summary = summary_of(path("periods"), "--from", "+15s", "--to", "+30s")

    assert_equal([[16, nil]], summary["requests"].map { _1.values_at("count", "count_is") })
    assert_match(/count whole: 1\./, summary["notes"].join)
  end

  test "each type of requests can be shown and compared, and none is the default", on: :debian do
    assert_equal({ "[request];Shop#buy" => 3, "[request];Shop#list" => 1 }, folded(mixed, "--type", "requests"))
    assert_equal "cpu", summary_of(mixed).dig("methods", "type")
    { "requests" => 4, "request_time" => 1000 * MS, "queue_time" => 40 * MS, "kept_requests" => 3, "kept_wall" => 800 * MS, "wall" => 1000 * MS }
      .each do |type, total|
        methods = summary_of(mixed, "--type", type)["methods"]

        assert_equal [total, "Shop#buy"], [methods["total"], methods.dig("rows", 0, "name")], type
        assert_equal total, JSON.parse(report(mixed, "--type", type, "-f", "speedscope")).dig("profiles", 0, "endValue"), type
      end
    assert_match(/Shop#list/, rbperf("diff", mixed, period(0), "--type", "requests").stdout)
  end

  private

  def took(ms) = [Builder.step(10, "running", "Shop#buy@/app/shop.rb:1"), Builder.step(ms - 10, "io", "Shop#buy@/app/shop.rb:2")]
  def period_ids(index) = (1..8).map { (((8 * index) + _1) * 37 % 101) + 1 }
  def length_of(id) = 20 + (id * 53 % 103)

  def period(index, ids: period_ids(index), **labels)
    FileUtils.mkdir_p(path("periods"))
    Builder.write(path("periods/#{index}.pb.gz"), start: Builder::START + (10 * index)) do |profile|
      ids.each { |id| profile.request(took(length_of(id)), id: id, kept_as: "both", **labels) }
    end
  end

  def mixed
    Builder.write(path("mixed.pb.gz")) do |profile|
      profile.request(took(400), id: 1, trace_id: TRACE, local_root_span_id: ROOT_SPAN)
      profile.request(took(200))
      profile.request(took(300), id: 2, pid: 11, at: 5000)
      profile.request(took(100), id: 3, pid: 11, endpoint: "Shop#list", thread: "job")
    end
  end

  def counts_and_ids(*args)
    summary = summary_of(*args, "--all")
    [summary["requests"].to_h { _1.values_at("name", "count") }, summary["slowest_requests"].map { _1["id"] }.sort]
  end
end
