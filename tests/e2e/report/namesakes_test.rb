# frozen_string_literal: true

require_relative "reporting"
require_relative "../viewers/viewing"

# Different code that has one name.
class NamesakesTest < E2E::Test
  include Reporting
  include Viewing

  TOP = "<top (required)>"
  BLOCK = "block in Shop#boot"

  test "two files' top levels and two blocks of one method are apart in every output", on: %w[3.2] do
    run = attach("two_files.rb", 0.8)
    file = run.recorder.output
    stacks = folded(file)
    rows = report(file).scan(/ ([\d.]+)% +[\d.]+%  (?:<top \(required\)>|block in Object#boot)  (\S+)$/)
    lines = go_pprof("-top", "-lines", file).scan(/^ *\S+ +([\d.]+)% .*  (?:<top \(required\)>|block in Object#boot) (\S+)$/)
    frames = JSON.parse(report(file, "-f", "speedscope")).dig("shared", "frames").map { |frame| frame.values_at("file", "line").join(":") }

    run.truth["share"].each do |place, share|
      own = stacks.select { |stack, _| stack.end_with?(" (at #{place})") }

      assert_in_delta share, own.values.sum.fdiv(stacks.values.sum), 0.03, "#{place} in #{stacks}"
      [rows, lines].each { |found| assert_in_delta 100 * share, found.select { _2.include?(place) }.sum { |percent, _| Float(percent) }, 3, found }
      assert_equal 1, frames.count { |frame| frame.include?(place) }, frames
    end
    assert_equal [TOP, "block in Object#boot"], run.profile.cpu.by { |sample| sample.leaf.name }.keys.first(2).sort
  end

  test "folded stacks give a place only to a shared name, and read back with it", on: :debian do
    file = release("a", "/srv", { "<class:Shop>@/srv/a/shop.rb:3+1" => 1, "<class:Shop>@/srv/b/shop.rb:3+1" => 2, "call@/srv/x.rb:3+2" => 3,
                                  "call@/srv/x.rb:9+8" => 4, "<main>@/srv/other:1" => 5, "Shop#tax@/srv/x.rb:20+19" => 6 })
    text = report(file, "-f", "folded")

    assert_equal({ "<class:Shop> (at a/shop.rb)" => 1, "<class:Shop> (at b/shop.rb)" => 2, "call (at x.rb:2)" => 3, "call (at x.rb:8)" => 4,
                   "<main> (at other)" => 5, "Shop#tax" => 6 },
                 folded(file).to_h { |stack, value| [stack.delete_prefix("<main> (at main.rb);"), value / SECOND] })
    assert_equal text, report(saved("a.folded", text), "-f", "folded")
  end

  test "the summary tells apart blocks with no line, and namesakes on a narrow terminal", on: :debian do
    long = "block in #{"Long::" * 12}Name#boot"
    file = release("a", "/srv", { "#{long}@/srv/boot.rb:0+2" => 2, "#{long}@/srv/boot.rb:0+3" => 1 })

    assert_equal %w[boot.rb:2 boot.rb:3], report(file, env: { "COLUMNS" => "50" }).scan(/(?<= )boot\.rb\S*$/)
  end

  test "diff keeps namesakes apart, though their paths and lines moved", on: :debian do
    before = shop("before", "/releases/1", 0, [4, 1, 3, 2])
    text = rbperf("diff", before, shop("after", "/releases/2", 10, [1, 4, 2, 3]), "--totals").stdout

    assert_equal [["+30.0", "quick/init.rb:1"], ["+10.0", "shop.rb:13"], ["-30.0", "slow/init.rb:1"], ["-10.0", "shop.rb:12"]],
                 text.scan(/^ *([-+][\d.]+)% .*  (\S+)$/)
    assert_refused rbperf("diff", before, path("after.pb.gz"), "--fail-over", 20, "-o", "diff.txt"), %r{in <top \(required\)> at quick/init.rb:1 grew by 30}
    assert_success rbperf("diff", before, shop("same", "/releases/3", 10, [4, 1, 3, 2]), "--fail-over", 0)
  end

  test "diff finds no change in a moved method, several releases, a block that one side missed, or bare names", on: :debian do
    moved = [release("a", "/1", { "Shop#tax@/1/shop.rb:5+4" => 2 }), release("b", "/2", { "Shop#tax@/2/lib/taxes.rb:9+8" => 2 })]
    deploy = [release("c", "/1", { "Shop#tax@/1/shop.rb:5+4" => 1, "Shop#tax@/2/shop.rb:6+5" => 1 }), release("d", "/2", { "Shop#tax@/2/shop.rb:6+5" => 2 })]
    missed = [shop("e", "/1", 0, [4, 1, nil, 5]), shop("f", "/2", 1, [4, 1, 0.01, 5])]
    bare = [saved("old.folded", "<main>;#{TOP} 5\n<main>;Shop#boot;#{BLOCK} 5\n# rbperf type=cpu unit=nanoseconds 0\n".gsub(" 5", " #{5 * SECOND}")), missed.last]

    [moved, deploy, missed, bare].each { |files| assert_success rbperf("diff", *files, "--totals", "--fail-over", 1) }
  end

  test "the page keeps them apart, also in a comparison", on: :debian do
    before = shop("before", "/releases/1", 0, [4, 1, 3, 2])

    on_page([before, shop("after", "/releases/2", 10, [1, 4, 2, 3])], "--totals", command: "diff") do
      browser.press("3")
      changes = method_rows.select { |row| [TOP, BLOCK].include?(row[4]) }.map { |row| [row[0][/\S+ s/], row[5][%r{\w+/\w+\.rb:\d+}]] }

      assert_equal [["+3.00 s", "quick/init.rb:1"], ["+1.00 s", "2/shop.rb:13"], ["-1.00 s", "2/shop.rb:12"], ["-3.00 s", "slow/init.rb:1"]], changes
    end
  end

  private

  # `seconds` is by frame, or by stack.
  def release(name, root, seconds)
    build("#{name}.pb.gz") do |builder|
      seconds.compact.each { |stack, time| spend builder, time, "<main>@#{root}/main.rb:1", *stack }
    end
  end

  def shop(name, root, shift, seconds)
    blocks = [2, 3].map { |line| ["Shop#boot", BLOCK].zip([1, line]).map { "#{_1}@#{root}/shop.rb:#{line + shift}+#{_2 + shift}" } }
    release(name, root, ["#{TOP}@#{root}/slow/init.rb:1", "#{TOP}@#{root}/quick/init.rb:1", *blocks].zip(seconds).to_h)
  end

  def go_pprof(*args)
    execute("go", "tool", "pprof", *args, env: { "HOME" => path(".") }).tap { |child| assert_success child }.stdout
  rescue Errno::ENOENT
    skip "golang-go is not installed"
  end
end
