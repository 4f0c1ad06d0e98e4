# frozen_string_literal: true

require_relative "../helper"

class ShopSummaryTest < E2E::Test
  include E2E::Shop

  FLAGS = ["--heap", *DEFAULTS].freeze

  test "one summary names all four planted problems, and a healthy load has no findings", **ON_BOTH do
    puma = start_shop(through: AHEAD_OF_OTHERS)
    load_shop(2, "healthy") # first requests compile templates and connect to the database
    before = run_queue_ns
    healthy = record_load(puma, 10, "healthy", *FLAGS)
    queued = run_queue_ns - before
    all = record_load(puma, 30, "all", *FLAGS)
    lock, gvl, gc, leak = %w[lock gvl gc leak].map { |kind| summary_of(all)["findings"].find { _1["kind"] == kind } or flunk "no #{kind}" }

    assert_equal "OrdersController#charge_card", lock["culprits"].first["name"]
    assert_equal "OrdersController#checkout", lock["victims"].first["endpoint"]
    assert_includes gvl["culprits"].first(2).map { _1["endpoint"] }, "RecommendationsController#score"
    assert_includes gvl["victims"].map { _1["endpoint"] }, "InventoryController#stock"
    assert_equal ["ReportsController#export"] * 2, [gc["culprits"].first["endpoint"], gc["victims"].first["endpoint"]]
    assert_equal "EventsController#track", leak["culprits"].first["endpoint"]
    %w[LOCK GVL GC LEAK].each { |kind| assert_match(/^\d\. #{kind} /, all.stderr) }
    assert_empty summary_of(all)["findings"].map { _1["kind"] } - %w[lock gvl gc leak cpu]
    assert_operator all.stderr[/^\d+ Ruby processes.*/m].lines.size, :<=, 60
    assert_healthy healthy, queued
  end

  private

  # On a busy machine a lack of cores is a true finding, which the kernel's own figure must bear out.
  def assert_healthy(recorder, queued_ns)
    starved, others = summary_of(recorder)["findings"].partition { _1["kind"] == "cpu" }

    assert_empty others
    return assert_match(/^No findings/, recorder.stderr) if starved.empty?

    assert_within queued_ns, starved.first["lost_ns"], "waiting for a core", percent: 10
  end

  def run_queue_ns = JSON.parse(get("/stats"))["workers"].sum { _1["run_queue_ms"] } * 1_000_000
end
