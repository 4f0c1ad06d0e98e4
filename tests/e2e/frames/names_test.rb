# frozen_string_literal: true

require_relative "../helper"

class NamesTest < E2E::Test
  # What the caller of Object#spin is called in each kind of frame, and its line.
  KINDS = {
    "instance" => ["Shop#instance_kind", 24], "singleton" => ["Shop.singleton_kind", 25],
    "module_function" => ["Tools.function_kind", 20], "included" => ["Mixin#included_kind", 21],
    "prepended" => ["Front#prepended_kind", 22], "aliased" => [/\AShop#(original|alias)_kind\z/, 33],
    "define_method" => ["Shop#defined_kind", 26], "method_missing" => ["Shop#method_missing", 27],
    "block" => ["block in Shop#block_kind", 28], "nested_block" => ["block (2 levels) in Shop#nested_kind", 29],
    "rescue" => ["Shop#rescue_kind", 30], "ensure" => ["Shop#ensure_kind", 31],
    "c_method" => ["block in Shop#c_kind", 32], "anonymous_class" => ["anonymous_kind", 41],
    "top_level" => ["<main>", 47]
  }.freeze

  test "fifteen kinds of frame have their labels, lines and shares" do
    run = attach("method_kinds.rb", 2)
    cpu = run.profile.cpu

    assert_equal KINDS.keys.sort, run.truth["share"].keys.sort
    KINDS.each do |kind, (name, line)|
      samples = cpu.under(name, "Object#spin")
      assert_share run.truth["share"][kind], samples, of: cpu, points: 2
      assert_equal [line], samples.by { |sample| sample.caller_of("Object#spin").line }.keys, kind
    end
    assert_all(cpu.under("block in Shop#c_kind"), "a C caller") { |sample| sample.under?("Shop#c_kind", "Hash#each_key") }
    assert_empty cpu.under(/\A(rescue|ensure) in /)
    assert_empty cpu.under("[unknown]")
  end

  test "awkward names and paths are kept whole" do
    run = attach("awkward_names.rb", 1.5)
    cpu = run.profile.cpu.thread(run.truth["thread"])

    assert_equal 7, run.truth["path_by_method"].size
    run.truth["path_by_method"].each do |method, file|
      samples = cpu.under("Odd##{method}", "Object#spin")
      assert_share 1.0 / 7, samples, of: run.profile.cpu, points: 4
      assert_equal [file], samples.frames("Odd##{method}").map(&:file).uniq
    end
  end

  test "UTF-8 names are kept and other bytes are escaped" do
    run = attach("non_ascii.rb", 0.6)
    cpu = run.profile.cpu.thread("рабочий")

    assert_seconds run.truth["utf8_s"], cpu.under("Café#計算🧮"), percent: 5
    assert_equal ["données/計算.rb"], cpu.frames("Café#計算🧮").map(&:file).uniq
    assert_seconds run.truth["latin1_s"], cpu.under(/\AObject#d\\xE9j\\xE0\z/i), percent: 5
    assert_equal ['caf\xe9.rb'], cpu.frames(/\AObject#d\\x/).map { |frame| frame.file.downcase }.uniq
  end

  test "template methods lose their numeric suffix, and other methods keep theirs" do
    cpu = attach("templates.rb", 0.6).profile.cpu

    %w[View#_app_views_home_html_erb View#_app_views_cart_html_erb View#ordinary__12_34].each do |name|
      assert_share 1.0 / 3, cpu.under(name, "Hash#each_key", "block in #{name}"), of: cpu, points: 5
    end
  end

  test "a thread goes by its name, else main, else where it was started" do
    run = attach("thread_names.rb", 1)

    run.truth["names"].each do |method, name|
      cpu = run.profile.cpu.under("Named.#{method}")
      assert_over 95, cpu.thread(name), of: cpu
    end
    native = run.profile.wall.thread("native-pause")
    assert_seconds run.profile.seconds, native.leaf("[no Ruby frames]"), percent: 1
  end
end
