# frozen_string_literal: true

require_relative "../helper"
require "pty"

class MessagesTest < E2E::Test
  test "the summary names the top method, the counts of what went wrong, and rbperf's cost", on: :debian do
    recorder = attach("busy.rb", 0.3).recorder

    ["Workload.burn", /\b0 lost|lost:? 0/, /truncated/, /unknown/, /cost|overhead/, File.basename(recorder.output)]
      .each { |expected| assert_match expected, recorder.stderr }
    refute_match(/[\r\e]/, recorder.stderr, "terminal control in a file")
    assert_empty recorder.stdout
  end

  test "a terminal gets a status line that is rewritten in place", on: :debian do
    target = start_busy_ruby
    screen = +""
    PTY.open do |master, terminal|
      recorder = start_recorder("-p", target.pid, err: terminal, env: { "TERM" => "xterm" })
      E2E.wait_until("two status lines", limit: 20) do
        screen << master.readpartial(4096) while master.wait_readable(0)
        screen.scan(/\r[^\r\n]*\d samples/).uniq.size >= 2
      end
      assert_success recorder.stop
    end
  end

  test "-q prints nothing when all is well, and -v more than the default", on: :debian do
    target = start_busy_ruby
    quiet, plain, verbose = [%w[-q], [], %w[-v]].map { |flags| record("-p", target.pid, "-d", "200ms", *flags) }

    assert_equal "", quiet.stderr + quiet.stdout
    refute_empty quiet.profile.cpu
    assert_match(/^rbperf: debug: .*layout/, verbose.stderr)
    refute_match(/debug:/, plain.stderr)
  end

  test "an empty profile says why, even with -q", on: :debian do
    recorder = record("-q", "--", "sleep", "0.2")

    assert_success recorder
    assert_match(/Ruby/, recorder.warnings.first)
    assert_empty recorder.profile.ticks
  end

  test "help goes to stdout and lists the commands and flags", on: :debian do
    { %w[--help] => %w[record report doctor layout],
      %w[record --help] => %w[--no-children --no-probes --max-frames --overhead --layout --timeline --gvl-threshold] }
      .each do |args, words|
        help = rbperf(*args)
        assert_success help
        words.each { |word| assert_includes help.stdout, word }
      end
  end
end
