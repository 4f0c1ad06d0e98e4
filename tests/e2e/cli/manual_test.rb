# frozen_string_literal: true

require_relative "../helper"
require_relative "../live/tmux"

class ManualTest < E2E::Test
  include E2E::Tmux

  EVERYWHERE = %w[--help --verbose].freeze

  test "each command takes exactly the flags that the man page gives it", on: :debian do
    known = flags.values.flatten | EVERYWHERE
    flags.each do |command, listed|
      # getopt also takes the start of a flag.
      tried = listed | known.reject { |flag| listed.any? { |other| other.start_with?(flag) } }
      taken = tried.reject { |flag| output(rbperf_path, command, flag, "--help", "--help").include?("unknown option") }

      assert_equal (listed | EVERYWHERE).sort, taken.sort, command
    end
  end

  test "the help has the installed man page's commands and flags, and examples", on: :debian do
    flags.each do |command, listed|
      text = help(command)

      assert_match(/^  #{command}  /, help)
      assert_match(/\AUsage: rbperf #{command}.*^Examples?:\n  \S/m, text)
      listed.each { |flag| assert_match(/^(?:  -\w, |      )#{flag}\s/, text) }
      assert_equal listed.size, text.lines.grep(/^(?:  -\w, |      )--/).size, command
    end
    assert_match(/\A\.TH RBPERF 1 \S+ "#{output(rbperf_path, "--version").strip}"/, page)
  end

  test "bash completes commands, their flags and values", on: :debian do
    complete_in("bash", "--norc", list_key: "M-?", setup: "source #{install}/bash-completion/completions/rbperf")
  end

  test "zsh completes commands, their flags and values", on: :debian do
    skip "zsh is not installed" unless File.exist?("/usr/bin/zsh")
    complete_in("zsh", "-f", list_key: "C-d",
                             setup: "fpath+=#{install}/zsh/site-functions; autoload compinit; compinit -u -D; " \
                                    "zstyle ':completion:*' verbose no; bindkey -e")
  end

  private

  def output(*command) = Open3.capture2e(E2E::Child::CLEAN_ENV, *command, stdin_data: "").first
  def help(*command) = output(rbperf_path, *command, "--help")
  def page = @page ||= File.read("#{install}/man/man1/rbperf.1")
  def commands = flags.keys

  def flags
    @flags ||= page[/^\.SH COMMANDS\n(.*?)^\.SH/m, 1].split(/^\.SS /).drop(1).to_h do |section|
      [section[/\w+/], section.gsub(/\\f.|\\&|\\/, "").scan(/^\.TP\n(?:-\w, )?(--[a-z-]+)/).flatten]
    end
    @flags.tap { assert_includes _1.fetch("record"), "--pid" }
  end

  def install
    build = File.dirname(E2E::RBPERF).delete_prefix("#{E2E::ROOT}/")
    assert_success execute("make", "-C", E2E::ROOT, "install", "-o", "#{build}/rbperf", "BUILD=#{build}", "PREFIX=#{path("usr")}")
    path("usr/share")
  end

  def complete_in(*shell, list_key:, setup:)
    @list_key = list_key
    FileUtils.touch(path("my app.pb.gz"))
    start_in_tmux(*shell, columns: 200, lines: 60, env: { "PS1" => ">", "HISTFILE" => "/dev/null" })
    press "#{setup}; echo ready$((6 * 7))", "Enter"
    see(/ready42/)

    assert_offers "rbperf ", commands
    flags.each { |command, listed| assert_offers "rbperf #{command} --", listed if listed.any? }
    formats = output(rbperf_path, "report", "-f", "none")[/one of: (.*)/, 1].split
    ["report -f ", "record --format="].each { |words| assert_offers "rbperf #{words}", formats }
    { "report --state gv" => "report --state gvl_wait", "report my" => 'report my\ app.pb.gz',
      "snapshot --layout my" => 'snapshot --layout my\ app.pb.gz', "record -- setpri" => "record -- setpriv" }
      .each do |typed, completed|
      press "C-e", "C-u", "C-l", "rbperf #{typed}", "Tab"
      see(/\A>rbperf #{Regexp.escape(completed)}$/)
    end
  end

  # Each shell has a key that lists what it could complete.
  def assert_offers(typed, expected)
    press "C-e", "C-u", "C-l", typed, @list_key
    offered = ->(text) { (text.lines.grep_v(/\A>/).join.split - %w[--help --version]).sort }
    see(/\A>#{typed.strip}$/, what: expected) { |text| offered[text] == expected.sort }
  end
end
