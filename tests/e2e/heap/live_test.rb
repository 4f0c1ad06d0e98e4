# frozen_string_literal: true

require_relative "../helper"

class LiveHeapTest < E2E::Test
  FLAGS = %w[--heap -F 99].freeze
  ONLY_2_7 = ->(ruby) { ruby.since?("2.7") && !ruby.since?("3.0") }

  test "the site that retains has the live objects, and released ones are gone", ci: %w[debian] do
    run = attach("heap_leak.rb", ruby.since?("3.2") ? 500_000 : 250_000, flags: FLAGS) # larger pages have fewer refills
    live = run.profile["inuse_objects"]
    kept = live.under("Leak#keep")

    assert_over 95, kept, of: live
    assert_within run.truth["kept"], kept.total, kept, percent: 20
    assert_over 99, kept.where(allocation_class: "Item", vm_type: "T_OBJECT", thread_name: "main"), of: kept
    refute_empty run.profile["alloc_objects"].under("Leak#hoard")
    assert_empty live.under("Leak#hoard")
    assert_all(live, "an age within the recording") { |sample| sample.labels[:gc_age].between?(1, collections(run)) }
    assert_equal 0, run.profile.stat("heap_dropped_samples")
    assert_growth run.truth["kept"], "Item", run.stat("heap_growth.0")
  end

  # The probe stays in while its hits a second fit the limit: the workload's 9,000 refills would have to take over 20 s.
  # But they must not come in one burst. Windows are up to 2 s apart here, and one that falls in a collection sees nothing.
  test "live objects add up under an overhead limit, with the probe in for windows only", on: :debian do
    run = attach("heap_many.rb", 6, flags: [*FLAGS, "--overhead", 0.3])

    assert_operator run.profile.stat("alloc_objects.in_windows"), :>, 0
    assert_within run.truth["kept"].values.sum, run.profile["inuse_objects"].total, run.profile["inuse_objects"], percent: 5
  end

  test "a huge string that happens to be sampled does not stand for a page of them" do
    run = attach("heap_huge.rb", flags: FLAGS)

    assert_includes run.truth["bytes"]..(3 * run.truth["bytes"]), run.profile["inuse_space"].total
  end

  test "it says so when no collection ran", on: :debian do
    run = attach("heap_huge.rb", "uncollected", flags: FLAGS)

    assert_match(/no collection ran during the recording/, run.recorder.warnings.join)
    assert_empty run.profile["inuse_objects"]
    assert JSON.parse(rbperf("report", "-f", "json", run.recorder.output).stdout).dig("memory", "too_few_collections")
  end

  test "it says by how much the probe at each collection is over the limit", on: :debian do
    run = attach("allocation_bias.rb", "forced", flags: [*FLAGS, "--overhead", 0.1])

    assert_operator Float(run.recorder.stderr[/--heap alone took ([\d.]+)% .* over the limit of 0\.1%/, 1]), :>, 0.1
  end

  test "sizes include the buffers of strings, arrays and hashes", on: :waits, ci: %w[2.7 3.2 4.0] do
    run = attach("heap_kinds.rb", flags: FLAGS)
    objects = run.profile["inuse_objects"]

    run.truth["bytes"].each do |name, bytes|
      refute_empty objects.under("Kinds##{name}")
      assert_within bytes, mean_size(run.profile, "Kinds##{name}"), name, percent: 2
    end
    # A stale word on the machine stack can keep the last sample of a kind alive.
    assert_under 2, objects.under("Kinds#unprotected"), of: run.profile["alloc_objects"].under("Kinds#unprotected")
  end

  test "objects are followed through GC.auto_compact", on: :waits, since: "3.1" do
    run = attach("heap_compaction.rb", "auto", flags: FLAGS)
    kept = run.profile["inuse_objects"].under("Mover#keep")

    assert_operator run.profile.stat("heap_moved_samples"), :>, 10
    assert_equal 0, run.profile.stat("heap_dropped_samples")
    assert_within run.truth["kept"], kept.total, kept, percent: 10
    assert_equal run.truth["bytes"], mean_size(run.profile, "Mover#keep")
    assert_empty run.profile["inuse_objects"].under("Mover#hoard")
  end

  test "where a compaction cannot be followed, its samples are dropped aloud", on: :waits, only: ONLY_2_7 do
    run = attach("heap_compaction.rb", "manual", flags: FLAGS)

    assert_operator run.profile.stat("heap_dropped_samples"), :>, 100
    assert_match(/dropped [\d,]+ samples of live objects after a compaction/, run.recorder.stderr)
    assert_empty run.profile["inuse_objects"].under(/Mover#(keep|hoard)/)
  end

  test "attaching to a process that collects often drops nothing", on: %w[debian] do
    target = start_workload("heap_collecting.rb").tap(&:go)
    recorder = record("-p", target.ruby_pid, "--heap", "-d", "0.5s")

    assert_success recorder
    assert_empty recorder.warnings.grep(/dropped|compaction/)
    assert_operator recorder.profile.process_stat(target.ruby_pid, "heap_collections"), :>, 5
    assert_equal [0, 0], %w[heap_dropped_samples heap_dropped_new_samples].map { recorder.profile.stat(_1) }
  end

  test "a fork has its own copy, and only its own objects once it exits" do
    run = attach("heap_fork.rb", count = 200_000, flags: FLAGS)
    held = { "pid" => %w[both parent_only], "worker" => %w[both child_only], "job" => %w[child_only] }

    held.to_a.product(%w[both parent_only child_only]) do |(process, sites), site|
      samples = run.profile["inuse_objects"].pid(run.truth[process]).under("Family##{site}")
      sites.include?(site) ? assert_within(count, samples.total, samples, percent: 10) : assert_empty(samples)
    end
  end

  test "what a fork collects before its probe is in is dropped aloud, never left alive", on: :debian, ci: false do
    %w[inherited new].each do |kind|
      run = attach("heap_hasty_fork.rb", kind, flags: FLAGS)
      live = run.profile["inuse_objects"].pid(run.truth["child"]).under("Object#make").total

      assert_operator live, :<=, 1.2 * run.truth["alive"]
      assert_empty run.recorder.warnings.grep(/compaction/)
      # The probe may also be in time, and then the count is right.
      assert_within run.truth["alive"], live, kind, percent: 20 if run.recorder.warnings.grep(/dropped \d+ samples/).empty?
    end
  end

  { "steady" => ["Object#keep"], "burst" => [] }.each do |mode, growing|
    test "#{mode} growth is #{"not " if growing.empty?}a leak" do
      recorder = attach("heap_growing.rb", mode, flags: FLAGS).recorder
      findings = JSON.parse(rbperf("report", "-f", "json", recorder.output).stdout)["findings"]

      assert_equal(growing, findings.select { _1["kind"] == "leak" }.map { _1["culprits"].first["name"] })
    end
  end

  test "a full table is thinned evenly", on: :debian, ci: false do
    run = attach("heap_many.rb", flags: FLAGS)
    live = run.profile["inuse_objects"]

    assert_includes 4000..4096, run.stat("heap_samples")
    run.truth["kept"].each { |site, count| assert_within count, live.under("Many##{site}").total, site, percent: 10 }
  end

  test "a command that exits has its live objects and its growth by class", on: :debian do
    run = launch("heap_exit.rb", flags: FLAGS)
    kept = run.profile["inuse_objects"].under("Script#keep")

    assert_within run.truth["kept"], kept.total, kept, percent: 10
    assert_empty run.recorder.warnings
    assert_within run.truth["bytes"], mean_size(run.profile, "Script#keep"), "their size", percent: 1
    assert_growth run.truth["kept"], "Text", run.stat("heap_growth.0")
  end

  private

  def collections(run) = run.stat("gc_minor") + run.stat("gc_major")
  def mean_size(profile, site) = profile["inuse_space"].under(site).total.fdiv(profile["inuse_objects"].under(site).total)

  # The last few are not old yet.
  def assert_growth(objects, name, comment)
    assert_equal name, comment.split.last
    assert_within objects, Integer(comment.split.first), comment, percent: 10
  end
end
