# frozen_string_literal: true

require_relative "calling"

# Made-up calls in the summary's tables, in `--by call` and in the story of a request.
class CallsTest < E2E::Test
  include Calling

  HOSTILE = "\e[31m</script><b>\n\u202E%s%n#{"\u4e16" * 200}".freeze

  # The endpoints' or threads' table, by row and column. Its cells end where their headings do.
  def grid(*args)
    heading, *rows = report(*args)[/^(?:endpoint|thread) .*?\n\n/m].lines(chomp: true).reject(&:empty?)
    ends = heading.enum_for(:scan, /busy s|\S+/).to_h { [_1, Regexp.last_match.end(0)] }.drop(1)
    rows.to_h { |row| [row[/\A.+?(?=  )/], ends.to_h { |name, last| [name, row[0, last][/\S+\z/]] }] }
  end

  def call_rows(*args) = report(*args)[/^ +time +count .*?\n\n/m].to_s.lines.drop(1).map { _1.strip.split(/  +/) }.reject(&:empty?)

  test "a dependency's time has its own column, and comes out of the states that it was in", on: :debian do
    index, show = grid(tracker).values_at("Issues#index", "Issues#show")
    parts = %w[cpu gvl io postgres redis http]

    assert_equal %w[50% 5% - 40% 5% -], index.values_at(*parts)
    assert_equal %w[25% - 10% 5% - 60%], show.values_at(*parts)
    assert_equal %w[150 3], [index["calls"], show["calls"]]
  end

  test "a row adds up even if its calls have more time than their state, or than the requests", on: :debian do
    file = with_calls do |profile|
      { "Some" => { io: 30, unknown: 20 }, "More" => { io: 150 } }.each do |endpoint, ms|
        profile.request([Builder.step(40, "running", COUNTS.first), Builder.step(60, "io", *COUNTS)], endpoint: endpoint)
        call profile.builder, COUNTS, 1, ms, endpoint: endpoint, **QUERY
      end
    end

    assert_equal({ "Some" => %w[40% 10% 50%], "More" => %w[- - 100%] }, grid(file).transform_values { _1.values_at("cpu", "io", "postgres") })
  end

  test "the calls of a request that was still running are not laid on those that were counted", on: :debian do
    file = with_calls do |profile|
      own = { endpoint: "Shop#buy" }
      4.times { profile.request([Builder.step(50, "running", COUNTS.first), Builder.step(50, "io", *COUNTS)]) }
      spend profile.builder, 0.1, Builder::SERVER, *COUNTS, state: "io", thread: "web", **own
      call profile.builder, [Builder::SERVER, *COUNTS], 500, { io: 200 }, repeats: 104, **QUERY, **own
      call profile.builder, [Builder::SERVER, *FLAGS], 5, { io: 25 }, repeats: 1, **GET, **own
      call profile.builder, [Builder::SERVER, *CRM], 4, { io: 4 }, repeats: 1, **FETCH, **own
    end

    assert_equal [%w[500 100], %w[5 1], %w[4 1]], call_rows(file).map { _1[1, 2] }
    assert_equal %w[40% 5%], grid(file)["Shop#buy"].values_at("postgres", "redis")
  end

  test "calls from only some of the files get no column", on: :debian do
    old = Builder.write(path("old.pb.gz"), start: Builder::START + 60) { _1.request([Builder.step(9, "io", *COUNTS)], endpoint: "Issues#index") }

    assert_empty grid(tracker, old)["Issues#index"].keys & %w[postgres calls]
    assert_equal ["850 ms", ">=520", "postgres SELECT journals"], call_rows(tracker, old).first.take(3)
  end

  test "the summary has the costliest lines, and the one with most calls however quick", on: :debian do
    file = tracker do |builder|
      (1..20).each { call builder, ["Page#part@/app/page.rb:#{_1}", LOG], 10, { io: 200 + _1 }, endpoint: "Issues#index", **QUERY }
    end
    rows = call_rows(file)

    assert_equal ["850 ms", "520", "26", "postgres SELECT journals", "Comments.counts (comments.rb:7) in count"], rows.first
    assert_equal ["100 ms", "1,000", "100", "redis GET", "Flags.on? (flags.rb:3) in Redis#get"], rows.last
    assert_includes report(file), "(#{23 - rows.size} more: --by call)"
    assert_equal [5, 23], [rows.size, call_rows(file, "--all").size]
  end

  test "a wait for calls is not listed again, and an endpoint that mostly calls is the next to look at", on: :debian do
    file = with_calls do |profile|
      profile.request([Builder.step(70, "io", *COUNTS), Builder.step(30, "io", "Logo.read@/app/logo.rb:2")])
      call profile.builder, [Builder::SERVER, *COUNTS], 1, { io: 70 }, endpoint: "Shop#buy", repeats: 1, **QUERY
    end

    assert_equal ["Logo.read"], report(file).scan(/% +io  (\S+)/).flatten
    assert_match(/--by call --endpoint 'Shop#buy'\z/, summary_of(file)["next"])
  end

  test "a request has no calls of its own while they are estimated, which is not to say that it made none", on: :debian do
    file = with_calls do |profile|
      profile.request([Builder.step(70, "io", *COUNTS)], id: 1)
      call profile.builder, [Builder::SERVER, *COUNTS], 8, { io: 70 }, endpoint: "Shop#buy", count_is: "estimate", **QUERY
    end
    chosen = summary_of(file, "--request", "1")

    assert_match(/^Calls: not known/, report(file, "--request", "1"))
    assert_equal [nil, nil, []], [summary_of(file)["slowest_requests"].first.fetch("dependencies"), chosen["request"].fetch("dependencies"), chosen["calls"]]
  end

  test "a script has its calls too, but no table has those that wait for work", on: :debian do
    file = with_calls do |profile|
      spend profile.builder, 1, COUNTS.first
      spend profile.builder, 3, *COUNTS, WAIT, state: "io"
      call profile.builder, COUNTS, 300, { io: 2500 }, thread_name: "main", **QUERY
      spend profile.builder, 1, "Feed#parse@/app/feed.rb:1", thread: "feed"
      call profile.builder, FLAGS, 4, { io: 8000 }, thread_name: "feed", **GET, operation: "BRPOP"
    end

    assert_equal [["2.50 s", "300", "postgres SELECT journals"]], call_rows(file, "--all").map { _1.take(3) }
    assert_equal({ "busy s" => "4.00", "cpu" => "1.00", "io" => "0.50", "postgres" => "2.50" }, grid(file)["main"])
    refute_match(/BRPOP/, report(file, "--by", "call"))
    assert_match(/idle.*4 calls took 8\.00 s.*BRPOP/m, report(file, "--by", "call", "--all"))
  end

  test "--by call has every line with its figures, and follows the filters", on: :debian do
    assert_equal <<~TEXT, report(tracker, "--by", "call", "--endpoint", "Issues#show")
      30 calls took 650 ms. Under each row is the line that made them.
      Only the calls with --endpoint 'Issues#show'

          time  count  per req     each  dependency  operation        peer
        600 ms     10        1  60.0 ms  http        GET crm.test     10.0.3.7:443
                Issues#show: Crm.customer (crm.rb:17) in Net::HTTP#get
       50.0 ms     20        2  2.50 ms  postgres    SELECT journals  127.0.0.1:5432
                Issues#show: Comments.counts (comments.rb:7) in ActiveRecord::Calculations#count
    TEXT
    assert_match(/^  850 ms +520 +26 .*\n +2 endpoints: Comments\.counts/, report(tracker, "--by", "call"))
    assert_match(/\A3 calls took 65\.0 ms/, report(tracker, "--by", "call", "--request", "2"))
    assert_equal calls_of(tracker), calls_of(tracker, "--by", "call")
  end

  test "--by call shows a line's costliest statement, and with --all each of them whole", on: :debian do
    long = "SELECT #{(1..60).map { "c#{_1}" }.join(", ")} FROM journals"
    file = with_calls { |profile| { long => 9, "SELECT 2" => 5 }.each { |text, ms| call profile.builder, COUNTS, 1, { io: ms }, statement: text, **QUERY } }

    assert_match(/^ +SELECT \.\.\. FROM journals \(1 more: --all\)$/, report(file, "--by", "call"))
    assert_includes report(file, "--by", "call", "--all").split.join(" "), "#{long} SELECT 2"
  end

  test "--by refuses what it cannot show, and says why", on: :debian do
    old = Builder.write_example(path("old.pb.gz"))

    assert_refused rbperf("report", tracker, "--by", "colour"), /bad value 'colour' for --by/, fix: /one of: call/, status: 2
    assert_refused rbperf("report", tracker, "--by", "call", "-f", "folded"), /folded has none/, status: 2
    assert_refused rbperf("report", old, "--by", "call"), /no calls: it was recorded with --no-requests, by an older/, fix: /record again/
    assert_refused rbperf("report", tracker, "--by", "call", "--state", "io"), /--state io leaves none/, fix: /--endpoint/
    assert_match(/\ANo calls/, report(with_calls { spend _1.builder, 1, COUNTS.first }, "--by", "call"))
  end

  test "a request's story lists its calls, and names the dependency of each wait that is one", on: :debian do
    text = report(tracker, "--request", "2")
    story = summary_of(tracker, "--request", "2")["request"]

    assert_includes text, "Calls: 2 to postgres in 5.00 ms, 1 to http in 60.0 ms"
    assert_match(/60\.0 ms  http +Crm\.customer.*\n.* 10\.0 ms  io +Logo\.read/, text)
    assert_match(/^ 5\.00 ms +2 +2\.50 ms +postgres +SELECT journals +127\.0\.0\.1:5432\n +Comments\.counts \(comments\.rb:7\)/, text)
    assert_equal [["running", nil], %w[io postgres], %w[io http], ["io", nil]], story["steps"].map { _1.fetch_values("state", "dependency") }
    assert_equal [["http", 1, 60 * MS, 30 * MS, 17], ["postgres", 2, 5 * MS, 25 * MS, 7]],
                 story["calls"].map { [*_1.values_at("dependency", "count", "ns", "start_ns"), _1["place"]["line"]] }
  end

  test "a wait has no dependency in a call's block, or where the same code calls two", on: :debian do
    saving = [*CRM, "block in Crm.customer@/app/crm.rb:18", "IO#write@<cfunc>:0"]
    file = with_calls do |profile|
      profile.request([Builder.step(50, "io", *CRM.take(2), "Net::HTTP#transport_request@/gems/http.rb:9", WAIT),
                       Builder.step(50, "io", *saving), Builder.step(50, "io", *COUNTS, WAIT)], id: 1)
      { CRM => [FETCH], COUNTS => [QUERY, { dependency: "mysql" }] }.each do |stack, all|
        all.each { kept_call profile.builder, 1, stack, 1, 20, at: 0, endpoint: "Shop#buy", **_1 }
      end
    end

    assert_equal ["http", nil, nil], summary_of(file, "--request", "1", "--all")["request"]["steps"].map { _1["dependency"] }
  end

  test "notes say what hid calls, and only if something did", on: :debian do
    notes = ->(file) { summary_of(file)["notes"].grep_v(/retained/) }

    assert_empty notes.call(tracker)
    { "#lost_calls=7" => /record was lost.*: 7/, "#process.10.calls_unseen=no_probe" => /Without probes, SQLite/,
      "#process.10.calls_unseen=probe_paused" => /too often/, "#process.10.calls_unseen=no_socket_hook" => /no sockets/,
      "#process.10.calls_unseen=unix_socket" => /no unix sockets/ }.each do |comment, note|
      file = tracker(comments: [comment])

      assert_equal [true], notes.call(file).map { _1.match?(note) }, comment
      assert_match note, report(file, "--by", "call")
    end
    assert_match(/~1,001 .*Counts with ~ are estimates/m,
                 report(tracker { call _1, [Builder::SERVER, *FLAGS], 1, { io: 1 }, endpoint: "Issues#index", count_is: "estimate", **GET }))
  end

  test "calls and their time are flame graphs, and can be compared", on: :debian do
    more = tracker("more.pb.gz") { call _1, [Builder::SERVER, *COUNTS], 480, { io: 1 }, endpoint: "Issues#index", **QUERY }

    assert_equal [10, 520, 1000], folded(tracker, "--type", "calls").values.sort
    assert_equal [650 * MS], [folded(tracker, "--type", "call_time", "--endpoint", "Issues#show").values.sum]
    assert_match(/ 52 +100 .*AbstractAdapter#log/, rbperf("diff", tracker, more, "--type", "calls").stdout)
  end

  test "hostile names and huge values stay text, and fit any terminal", on: :debian do
    labels = { dependency: HOSTILE, peer: HOSTILE, operation: HOSTILE, statement: HOSTILE, batch: -1, endpoint: HOSTILE }
    stack = ["#{HOSTILE}@/app/#{HOSTILE}.rb:1", "#{HOSTILE}@/gems/a.rb:1"]
    file = with_calls do |profile|
      profile.request([Builder.step(50, "io", *stack)], id: 1, endpoint: HOSTILE)
      call profile.builder, stack, 2**61, { io: (2**61) / MS }, **labels
      call profile.builder, [], 1, { io: -5 }, dependency: "redis"
      kept_call profile.builder, 1, stack, 3, 20, at: -1, **labels
    end

    [[], %w[--all], %w[--by call], %w[--by call --all], %w[--request 1]].product([80, 100]) do |flags, width|
      lines = report(file, *flags, env: { "COLUMNS" => width.to_s }).force_encoding("UTF-8").lines(chomp: true)

      assert_empty lines.grep(/[[:cntrl:]\u202E]/), flags
      assert_empty lines.grep_v(/rbperf report|^ +-/).select { _1.size + _1.count("\u4e16") > width }, flags
    end
    assert_equal [HOSTILE] * 3, summary_of(file)["calls"].first.values_at("peer", "operation", "statement")
    refute_includes report(file, "-f", "html"), "</script><b>"
  end

  test "every dependency beside many endpoints fits one screen", on: :debian do
    dependencies = %w[postgres mysql sqlite redis memcached http other]
    file = with_calls do |profile|
      30.times do |index|
        own = { endpoint: "Admin::Reports::MonthlyController#action#{index}" }
        profile.request([Builder.step(100, "running", "Work#part#{index}@/app/work.rb:1"), Builder.step(100, "io", *COUNTS)], **own)
        dependencies.each_with_index { |name, rank| call profile.builder, ["Job#run@/app/job.rb:#{index}", LOG], 2, { io: 20 - (2 * rank) }, **QUERY, dependency: name, **own }
      end
    end
    lines = report(file).lines(chomp: true)

    assert_operator lines.size, :<=, 60
    assert_operator lines.grep_v(/rbperf report/).map(&:size).max, :<=, 100
    assert_empty %w[cpu postgres mysql] - grid(file).values.first.keys
  end
end
