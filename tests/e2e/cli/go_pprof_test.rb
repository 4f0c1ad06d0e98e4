# frozen_string_literal: true

require_relative "../helper"
require_relative "../report/request_builder"

class GoPprofTest < E2E::Test
  test "Google's pprof shows the top method, the labels and the hot lines", on: :debian do
    run = attach("line_numbers.rb", 0.7)
    file = run.recorder.output

    top = pprof("-top", file)
    assert_includes top, "Type: cpu"
    assert_match(/^ *\S+ +(9[5-9]|100)[\d.]*% .* Ledger#tally$/, top)
    assert_match(/ <main>$/, top)
    assert_includes pprof("-top", "-sample_index=wall", file), "Type: wall"

    tags = pprof("-tags", file)
    [/thread_name:.*\n.*: main$/, /state:.*\n.*: running$/, /pid:.*\n.*: #{run.pid}\b/].each { |tag| assert_match tag, tags }

    listing = pprof("-list", "Ledger#tally", file)
    assert_match(/\d+ms +12: +a -= 1 while a > 0/, listing)
    assert_match(/\d+ms +14: +b -= 1 while b > 0/, listing)
  end

  test "Google's pprof reads awkward names and a timeline", on: :debian do
    run = attach("awkward_names.rb", 0.3, flags: %w[--timeline])

    assert_includes pprof("-raw", run.recorder.output), "Odd#semi;colon"
  end

  test "Google's pprof shows the total of each type of requests, and none of it in wall", on: :debian do
    E2E::RequestBuilder.write_example(path("made.pb.gz"))
    assert_success rbperf("report", "made.pb.gz", "-o", "copy.pb.gz")

    { "requests" => "3", "request_time" => "720ms", "queue_time" => "30ms", "kept_requests" => "2", "kept_wall" => "710ms",
      "kept_blame" => "90ms", "wall" => "720ms" }.each do |type, total|
      assert_includes pprof("-top", "-sample_index=#{type}", "copy.pb.gz"), " of #{total} total", type
    end
  end

  private

  def pprof(*args)
    child = execute("go", "tool", "pprof", *(%w[-unit=ms] if args.grep(/\A-tags|requests\z/).empty?), *args, env: { "HOME" => path(".") })
    assert_success child
    child.stdout
  rescue Errno::ENOENT
    skip "golang-go is not installed"
  end
end
