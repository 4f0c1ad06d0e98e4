# frozen_string_literal: true

require_relative "../helper"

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

  private

  def pprof(*args)
    child = execute("go", "tool", "pprof", *(%w[-unit=ms] unless args.include?("-tags")), *args, env: { "HOME" => path(".") })
    assert_success child
    child.stdout
  rescue Errno::ENOENT
    skip "golang-go is not installed"
  end
end
