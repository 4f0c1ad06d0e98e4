# frozen_string_literal: true

require_relative "../helper"
require_relative "ruby_copy"

class LayoutTest < E2E::Test
  include E2E::RubyCopy

  PROGRAM = 'def spin; i = 0; i = (i + 1) & 0xff while true; end; $stderr.puts "ready #{$$}"; spin' # rubocop:disable Lint/InterpolationCheck

  test "layout prints key = value lines, and --layout takes them back", on: :all, ci: true do
    text = layout_of(ruby.vm_file)

    assert_empty text.lines(chomp: true).grep_v(/\A(#.*|[\w.]+ = \S.*|)\z/)
    ["format = 1", "ruby = #{ruby.version}", "ec.cfp = 16"].each { |line| assert_match(/^#{line}\b/, text) }
    assert_spinning record_with(text, start_program(*ruby.command))
  end

  test "the executable gives the layout of its libruby", only: ON_HOST do
    assert_equal settings(layout_of(ruby.vm_file)), settings(layout_of(ruby.path))
  end

  test "a wrong layout is refused after a check against the process" do
    wrong = layout_of(ruby.vm_file).sub(/^ec\.cfp = \d+/, "ec.cfp = 40")

    assert_refused record_with(wrong, start_program(*ruby.command)), /layout/
  end

  test "a GVL that fails its check costs one warning, and only the states and the blame" do
    wrong = layout_of(ruby.vm_file).sub(/^gvl\.queue = (\d+)/) { "gvl.queue = #{Integer(Regexp.last_match(1)) + 16}" }
    File.write(path("given.layout"), wrong)
    run = attach("mixed_threads.rb", 0.5, flags: %w[--layout given.layout])

    assert_equal 1, run.recorder.warnings.grep(/GVL/).size, run.recorder.stderr
    assert_equal "none", run.stat("gvl_method")
    assert_empty run.profile.wall.reject { |sample| sample.labels[:thread_name] == "(VM timer)" }.values_of(:state) -
                 %w[running gc runnable unknown]
    assert_empty run.profile["gvl_blame"]
    assert_time_adds_up run
    refute_empty run.profile.cpu.under("Workload.burn")
  end

  test "thread names are found behind either kind of jump buffer", on: :all, only: ->(ruby) { ruby.version < "3.1" } do
    other = layout_of(ruby.vm_file).sub(/^thread\.name = (\d+)/) do
      offset = Integer(Regexp.last_match(1))
      "thread.name = #{offset > 500 ? offset - 160 : offset + 160}"
    end
    File.write(path("given.layout"), other)

    refute_empty attach("busy.rb", 0.2, flags: %w[--layout given.layout]).profile.cpu.thread("busy")
  end

  test "a malformed layout is refused by file and line", on: :debian do
    assert_refused record_with("format = 1\nec.cfp is sixteen\n", start_program(*ruby.command)), /given\.layout\b.*\b2\b/
  end

  test "an unknown Ruby is refused, and recorded once it has a layout", only: ->(ruby) { !ruby.own_root? && ruby.shared? } do
    target = start_program(*copy_of_ruby(version: "9.9.9"))

    assert_refused record("-p", target.pid), /9\.9\.9/, fix: /layout/
    assert_spinning record_with(layout_of(ruby.vm_file), target)
  end

  test "a new patch release needs no new rbperf", only: ->(ruby) { !ruby.own_root? && ruby.shared? } do
    skip "a later release moved its fields" if entry_after&.match?(%r{/#{ruby.version[0, 3]}\.\d+\.layout})
    target = start_program(*copy_of_ruby(version: ruby.version.sub(/\d\z/, "9")))

    assert_spinning record("-p", target.pid, "-d", "200ms")
  end

  test "with its own entry of the table withheld, a release is right or refused", on: :all do
    own = settings(layout_of(ruby.vm_file)).grep(/\Aruby =/)
    target = start_workload("withheld.rb")

    [entry_before, entry_after].compact.each do |entry|
      recorder = record_with(File.read(entry).sub(/^ruby =.*\n/, own.first), target)
      recorder.status.success? ? assert_right_or_unknown(recorder) : assert_refused(recorder, /does not match the layout/)
    end
  end

  test "layout refuses a file that is not Ruby", on: :debian do
    assert_refused rbperf("layout", "/bin/sh"), /Ruby/
    assert_refused rbperf("layout", workload("busy.rb")), /busy\.rb/
  end

  private

  def layout_of(file) = rbperf("layout", file).tap { |child| assert_success child }.stdout
  def settings(text) = text.lines.grep_v(/\A#/)
  def start_program(*command) = start(*command, "--disable-gems", "-e", PROGRAM, as: E2E::Target).tap(&:ruby_pid)

  def record_with(layout, target)
    File.write(path("given.layout"), layout)
    record("-p", target.pid, "-d", "1s", "--layout", "given.layout")
  end

  def assert_spinning(recorder)
    assert_success recorder
    assert_over 95, recorder.profile.cpu.under("<main>", "Object#spin"), of: recorder.profile.cpu
  end

  def entries = Dir["#{E2E::ROOT}/user/ruby/layouts/*.layout"].sort
  def entry_after = entries.find { |file| Gem::Version.new(File.basename(file, ".layout")) > Gem::Version.new(ruby.version) }
  def entry_before = entries.take_while { |file| file != entry_after }[-2]

  def assert_right_or_unknown(recorder)
    { "sleeper" => ["sleep", 6], "reader" => ["io", 7], "locker" => ["lock", 8], "popper" => ["wait", 9] }.each do |name, (state, line)|
      assert_all(recorder.profile.wall.thread(name), "#{state} on line #{line}") do |sample|
        [state, "unknown"].include?(sample.labels[:state]) && sample.frame("Blocked.#{name}")&.line == line
      end
    end
  end
end
