# frozen_string_literal: true

require_relative "../helper"

class GcTest < E2E::Test
  NO_UPROBES = %w[/sys/bus/event_source/devices/uprobe /sys/kernel/tracing /sys/kernel/debug].freeze

  test "GC time is Ruby's own figure, on the triggering stacks, and the counts are exact", on: :waits, ci: %w[debian 4.0] do
    # Before 3.1 there is no counter to scale to, so the figure rests on the number of ticks alone.
    run = ruby.version < "3.1" ? attach("garbage.rb", 4, flags: %w[-F 4999]) : attach("garbage.rb", 1.5)

    assert_gc_time run
    assert_counts run
    assert_time_adds_up run
    gc = run.profile.cpu.leaf("[GC]")
    assert_over 95, gc.thread("allocator").under(/\AGarbage\./), of: gc
    assert_empty gc.under("Calm.compute")
    # GC.start first finishes the collection before, which keeps its own labels.
    asked = gc.under("Garbage.major").where(gc_cause: "method")
    assert_over 95, asked.where(gc_type: "major", gc_reason: "force"), of: asked
    assert_over 95, gc.under("Garbage.minor").where(gc_cause: "method"), of: gc.under("Garbage.minor")
  end

  test "with USDT, each collection is an event on its triggering stack", only: :usdt_build? do
    skip "this Ruby has no USDT probes" unless ruby.usdt?
    assert_events attach("garbage.rb", 0.5), "usdt"
  end

  test "with a uprobe, each collection is an event on its triggering stack", on: :waits, only: ->(ruby) { !ruby.usdt_build? } do
    assert_events attach("garbage.rb", 0.5), "uprobe"
  end

  test "a kernel without uprobe links has the same events, from perf events", on: :debian do
    run = attach("garbage.rb", 0.5, flags: %w[-v], through: %w[env RBPERF_KERNEL_LACKS=uprobe_links])

    assert_includes run.recorder.stderr, "The kernel lacks uprobe_links."
    assert_events run, ruby.usdt? ? "usdt" : "uprobe"
  end

  test "with --no-probes, collections are counted and still timed" do
    run = attach("garbage.rb", 1, flags: %w[--no-probes])

    assert_only_counted run
    assert_gc_time run
  end

  test "a probe that cannot attach costs one warning and only its own feature" do
    run = attach("garbage.rb", 1, through: hiding(*NO_UPROBES))

    assert_equal 1, run.recorder.warnings.grep(/GC|collection/).size, run.recorder.stderr
    hands_off = ruby.version >= "3.3"
    assert_equal hands_off ? 1 : 0, run.recorder.warnings.grep(/no GVL probe/).size, run.recorder.stderr
    assert_equal hands_off ? "lower-bound" : "scheduler", run.stat("gvl_method")
    assert_only_counted run
    assert_gc_time run
    refute_empty run.profile.cpu.under("Calm.compute")
  end

  private

  def assert_gc_time(run)
    seconds = run.truth["gc"]["seconds"]
    assert_seconds seconds, run.profile.cpu.leaf("[GC]").state("gc"), percent: 5
    # Time that a hypervisor takes from a running thread is in its wall time, and not in its CPU clock.
    thread = run.truth["threads"]["allocator"]
    most = seconds * (thread["wall_s"] - thread["run_queue_s"]) / thread["cpu_s"]
    assert_includes (0.95 * seconds)..(1.05 * most), run.profile.wall.leaf("[GC]").state("gc").seconds
    assert_within seconds, run.stat("gc_ns") / 1e9, "gc_ns", percent: 5
    assert_all(run.profile.cpu.state("gc"), "a [GC] leaf") { |sample| sample.leaf.name == "[GC]" }
  end

  def assert_counts(run)
    %w[minor major].each do |type|
      assert_equal run.truth["gc"][type], run.stat("gc_#{type}"), "gc_#{type}"
      assert_equal run.truth["gc"][type], run.profile.gc_count.where(gc_type: type).total, run.profile.gc_count
    end
  end

  def assert_events(run, method)
    events = run.profile.gc_count.thread("allocator").leaf("[GC]")
    rounds = run.truth["threads"]["allocator"]["result"]

    assert_equal method, run.stat("gc_method")
    assert_counts run
    assert_equal run.profile.gc_count.total, events.under(/\AGarbage\./).total, run.profile.gc_count
    assert_equal rounds, events.under("Garbage.major").where(gc_type: "major", gc_cause: "method", gc_reason: "force").total, events
    assert_equal rounds, events.under("Garbage.minor").where(gc_cause: "method").total, events
    assert_empty events.under("Garbage.churn").values_of(:gc_cause) - %w[newobj malloc]
  end

  def assert_only_counted(run)
    assert_equal "counted", run.stat("gc_method")
    assert_counts run
    assert_all(run.profile.gc_count, "no stack") { |sample| sample.under?("[unsampled]") }
  end
end
