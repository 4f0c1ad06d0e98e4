# frozen_string_literal: true

require_relative "../helper"

class LinesTest < E2E::Test
  test "time inside one method falls on the right lines" do
    run = attach("line_numbers.rb", 1.5)
    tally = run.profile.cpu.leaf("Ledger#tally")

    assert_over 95, tally, of: run.profile.cpu
    run.truth["share_by_line"].each do |line, share|
      assert_share share, tally.select { |sample| sample.leaf.line == Integer(line) }, of: tally, points: 5
    end
    assert_under 0.5, tally.select { |sample| [9, 17].include?(sample.leaf.line) }, of: tally
    assert_equal [E2E::Frame.new("<main>", workload("line_numbers.rb"), 23)], tally.frames("<main>")
  end

  test "methods compiled by YJIT have their names and shares", since: "3.1" do
    run = launch("yjit.rb", 1.5)
    engine = run.profile.cpu.under("Engine#run")

    assert run.truth["yjit"]
    assert_empty engine.under("[unknown]")
    { "heavy" => [15..19, 29], "light" => [21..25, 31] }.each do |method, (lines, call_line)|
      samples = engine.under("<main>", "Engine#run", "Engine##{method}")
      assert_share run.truth["share"][method], samples, of: engine, points: 5
      assert_equal [call_line], samples.frames("Engine#run").map(&:line)
      assert_empty samples.frames("Engine##{method}").map(&:line) - [0, *lines]
    end
    warm = run.profile.cpu.select { |sample| sample.frame("<main>")&.line.to_i >= 41 }
    assert_over 95, warm.under("Engine#run"), of: warm
  end
end
