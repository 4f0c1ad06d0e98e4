# frozen_string_literal: true

require_relative "../helper"

class AllocTest < E2E::Test
  ALLOC = %w[--alloc -F 99].freeze
  OBJECTS_PER_PAGE = 409 # up to Ruby 3.1
  # In the system Ruby's refills: `movq $0, freelist(%rax)`, and the `test %rbp, %rbp; jne` after it.
  REFILL = /\x48\xc7\x40\x28\0\0\0\0\x48\x85\xed\x0f\x85/n
  # Where its sweeps begin: the `or $2, %eax` after `and $~3, %eax` and perhaps a store.
  SWEEP = /\x83\xe0\xfc(?:\x48\xc7\x47\x68\0{4}|\x48\x89\x8b\x88\0{3})?\K\x83\xc8\x02/n

  [%w[random equal 1], %w[random different 4], %w[runs equal 4], %w[runs different 1]].each do |order, sizes, threads|
    test "two sites are 3:1 in #{order} order, with #{sizes} slot sizes, on #{threads} threads", on: :waits do
      run = attach("allocations.rb", 3, order, sizes, threads, flags: ALLOC)

      assert_sites run
      assert_empty run.recorder.warnings
      assert_equal 0, run.profile.stat("alloc_objects.in_windows")
      Integer(threads).times { |index| assert_share 1.0 / Integer(threads), objects(run).thread("maker #{index}"), of: objects(run), points: 5 }
      { "Maker#major" => 40, "Maker#minor" => run.truth["minor_slot"] }.each do |site, slot|
        assert_within slot * objects(run).under(site).total, run.profile["alloc_space"].under(site).total, site, percent: 1
      end
    end
  end

  test "the other Rubies, and YJIT", on: %w[2.6 3.1 3.3], ci: %w[2.6 3.3] do
    assert_sites attach("allocations.rb", 3, "random", "different", flags: ALLOC, env: { "RUBY_YJIT_ENABLE" => "1" })
  end

  test "sites are 3:1 under the default overhead limit", ci: %w[debian] do
    # From 3.2 this loop is near the limit, which on a busy machine leaves as few as 85 samples a second.
    assert_sites attach("allocations.rb", ruby.since?("3.2") ? "12s" : "6s", "random", flags: [*ALLOC, "--overhead", 2])
  end

  test "there the probe is in for windows only, which are fair to a program's phases", on: :debian, ci: false do
    run = attach("allocations.rb", "5s", "phases", flags: [*ALLOC, "--overhead", 2])

    assert_sites run
    assert_operator run.profile.stat("alloc_objects.in_windows"), :>, run.truth["allocated"] / 2
    assert_operator run.profile.stat("alloc_probe_hits"), :<, run.truth["allocated"] / OBJECTS_PER_PAGE / 2
  end

  test "windows work with the perf events of older kernels", on: %w[debian], ci: false do
    time, limit = ruby.since?("3.2") ? ["16s", 1] : ["4s", 4] # larger pages have fewer refills
    run = attach("allocations.rb", time, "random", flags: [*ALLOC, "--overhead", limit, "--no-children"])

    assert_sites run
    assert_operator run.profile.stat("alloc_objects.in_windows"), :>, 0
  end

  test "a command has every object from its start to its exit" do
    run = launch("allocations.rb", 4, flags: ALLOC)

    assert_within run.truth["since_boot"], objects(run).total, objects(run), percent: 2
  end

  test "a forked child has its own objects, and none of its parent's" do
    run = attach("allocation_family.rb", flags: ALLOC)
    child = objects(run).pid(run.truth["child"])

    assert_within run.truth["allocated"], objects(run).pid(run.pid).total, objects(run), percent: 2
    assert_within run.truth["child_allocated"], child.total, child, percent: 2
    assert_over 70, child.under("Family#in_child"), of: child
    assert_empty child.under("Family#inherit")
  end

  test "classes and types are right or unknown, and a string of 1 GB has its bytes", on: :waits, ci: %w[2.7 debian 3.2 4.0] do
    run = attach("allocation_kinds.rb", flags: ALLOC)

    assert_total run
    assert_under 1, objects(run).under("Kinds#zeros"), of: objects(run)
    assert_within run.truth["bytes"], run.profile["alloc_space"].leaf("String#*").total, "the string", percent: 1 if ruby.known_malloc?
    run.truth["kinds"].each do |method, (name, type)|
      # The VM makes a few objects of its own at each site: its caches.
      site = objects(run).under("Kinds##{method}").reject { |sample| sample.labels[:allocation_class].start_with?("(VM Internal") }
      assert_all(site, name) { |sample| [name, "[unknown]"].include?(sample.labels[:allocation_class]) }
      assert_over 80, site.where(allocation_class: name, vm_type: type), of: site unless method.start_with?("of_")
    end
  end

  { "rare" => "a slot size that fills no page between collections has its true share",
    "forced" => "what runs first after each collection is not charged for a page",
    "strict" => "a loop that keeps step with the pages has its true shares",
    "locked" => "so has one in which every refill falls on the same line" }.each do |mode, title|
    test title, on: %w[debian 3.2 4.0] do
      run = attach("allocation_bias.rb", mode, flags: ALLOC)

      assert_total run
      assert_share run.truth["fews"].fdiv(run.truth["allocated"]), objects(run).under("Bias#few"), of: objects(run),
                   points: %w[rare forced].include?(mode) ? 0.5 : 2.5
      assert_equal mode == "forced", run.recorder.stderr.include?("whose sites are not known") unless mode == "rare"
    end
  end

  test "objects of parallel Ractors are all counted", on: %w[debian 4.0], since: "3.0" do
    run = attach("allocation_ractors.rb", flags: ALLOC)

    assert_within run.truth["allocated"], objects(run).total, objects(run), percent: 2
    assert_over 80, objects(run).under(/Maker#(major|minor)/), of: objects(run)
    assert_empty objects(run).under("Maker#major").where(allocation_class: "Other")
  end

  test "a class that Ractors make among others has its count, made and alive", on: %w[debian 4.0], ci: false, since: "3.0" do
    run = attach("allocation_ractor_shares.rb", flags: %w[--heap -F 99])

    %w[alloc_objects inuse_objects].each do |type|
      assert_within run.truth["kept"], run.profile[type].where(allocation_class: "Kept").total, type, percent: 10
    end
  end

  test "a literal's objects are on its own line", on: %w[2.7 debian 3.2] do
    run = attach("allocation_lines.rb", 1.5, flags: ALLOC)

    run.truth["lines"].each do |method, line|
      site = objects(run).leaf(method)

      assert_over 97, site.select { |sample| sample.frames.last.line == line }, of: site
    end
  end

  test "a class that gets its name later goes by it from then on" do
    run = attach("allocation_named_later.rb", flags: ALLOC)

    { "Phase.anonymous" => "Base", "Phase.named" => "Invoice" }.each do |phase, name|
      assert_over 90, objects(run).under(phase).where(allocation_class: name), of: objects(run).under(phase)
    end
  end

  test "objects whose records were lost are under [lost], and the total holds", on: :debian do
    run = attach("allocations.rb", 3, flags: [*ALLOC, "--buffer", "64K"]) do |target, recorder|
      recorder.signal("STOP")
      target.wait_until_done
      recorder.signal("CONT")
    end

    assert_within run.truth["allocated"], objects(run).total, objects(run), percent: 2
    assert_over 50, objects(run).leaf("[lost]"), of: objects(run)
  end

  test "a build with no jump after its refill is probed at the store", only: :system? do
    env = with_code(REFILL, "\x48\xc7\x40\x28\0\0\0\0\x48\x09\xed\x0f\x85") # or, for test
    doctor = nil
    run = attach("allocations.rb", 2, flags: ALLOC, env: env) { |target, _| doctor = rbperf("doctor", "-p", target.pid) }

    assert_sites run
    assert_match(/^ok +--alloc .*steps over/, doctor.stdout)
  end

  test "a build with no known start of a sweep says so before --heap records", only: :system? do
    env = with_code(SWEEP, "\x83\xf0\x02") # xor, for or
    doctor = nil
    run = attach("allocations.rb", 1, flags: %w[--heap], env: env) { |target, _| doctor = rbperf("doctor", "-p", target.pid) }

    assert_match(/^warn +--heap .*no live objects/, doctor.stdout)
    assert_match(/no heap probe.*no live objects.*\n +fix: .*^Recording/m, run.recorder.stderr)
    assert_empty run.profile["inuse_objects"]
    assert_total run
  end

  test "a build with no known refill is refused with -p, and counted but [unsampled] as a command", only: :system? do
    env = with_code(REFILL, "\x48\x83\x60\x28\0\x0f\x1f\0\x48\x85\xed\x0f\x85") # andq and a nop, for movq
    target = start_workload("allocations.rb", 1, env: env)

    assert_refused record("-p", target.pid, "--alloc"), /no place for a probe/, fix: /without --alloc/
    assert_match(/^warn +--alloc .*no place for a probe.*\n +fix: /, rbperf("doctor", "-p", target.pid).stdout)
    run = launch("allocations.rb", 4, flags: %w[--alloc], env: env)

    assert_match(/no place for a probe.*\[unsampled\]/, run.recorder.warnings.join)
    assert_match(/allocated bytes lack their larger buffers: 1/, run.recorder.stderr)
    assert_within run.truth["since_boot"], objects(run).leaf("[unsampled]").total, objects(run), percent: 2
  end

  private

  def objects(run) = run.profile["alloc_objects"]

  def assert_total(run)
    assert_within run.truth["allocated"], objects(run).total, objects(run), percent: 2
    assert_under 2, objects(run).leaf(/\A\[/), of: objects(run)
  end

  def assert_sites(run)
    assert_total run
    { "major" => "Small", "minor" => run.truth["minor_class"] }.each do |method, name|
      site = objects(run).under("Maker##{method}")

      assert_share run.truth["#{method}s"].fdiv(run.truth["allocated"]), site, of: objects(run), points: 5
      assert_over 97, site.where(allocation_class: name), of: site
      assert_empty site.where(allocation_class: method == "major" ? run.truth["minor_class"] : "Small")
    end
  end

  # The environment for a copy of libruby that does the same with other instructions.
  def with_code(pattern, code)
    original = File.binread(ruby.vm_file)
    skip "this Ruby is compiled differently from Debian 12's" unless ruby.version == "3.1.2" && original.match?(pattern)
    File.binwrite(path(ruby.readelf("--dynamic")[/soname: \[(.*)\]/, 1]), original.gsub(pattern) { code.b })
    { "LD_LIBRARY_PATH" => path(".") }
  end
end
