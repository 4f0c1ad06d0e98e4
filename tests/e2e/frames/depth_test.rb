# frozen_string_literal: true

require_relative "../helper"

class DepthTest < E2E::Test
  test "a stack of 900 frames is whole" do
    run = attach("deep_stack.rb", 0.7, 900)
    stack = ["<main>", "Well#enter", *["Well#descend"] * 900, "Well#bottom"]

    assert_equal run.truth["total_frames"], stack.size
    assert_over 95, run.profile.cpu.select { |sample| sample.names == stack }, of: run.profile.cpu
    assert_equal 0, run.profile.stat("truncated_stacks")
  end

  test "a stack of 5,000 frames keeps both ends, is marked as cut and still counts" do
    assert_cut attach("deep_stack.rb", 0.7, 5000), limit: 1024
  end

  test "--max-frames sets the limit" do
    assert_cut attach("deep_stack.rb", 0.5, 900, flags: %w[--max-frames 64]), limit: 64
  end

  private

  def assert_cut(run, limit:)
    cpu = run.profile.cpu
    cut = cpu.under("<main>", "Well#enter", "Well#descend")
             .under("Well#descend", "[truncated]", "Well#descend")
             .under("Well#descend", "Well#bottom")

    assert_over 95, cut, of: cpu
    assert_all(cut, "about #{limit} frames") { |sample| (sample.names - ["[GC]"]).size.between?(limit - 8, limit + 1) }
    assert_all(cpu, "a true root") { |sample| sample.names.first != "Well#descend" }
    assert_operator run.profile.stat("truncated_stacks"), :>, 0
  end
end
