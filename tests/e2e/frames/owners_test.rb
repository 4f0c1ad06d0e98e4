# frozen_string_literal: true

require_relative "../helper"

# The class in a frame's name.
class OwnersTest < E2E::Test
  test "aliases, copies and generated methods are named as methods that exist" do
    run = attach("borrowed_methods.rb", 0.5)
    cpu = run.profile.cpu

    File.write(path("frames.json"), JSON.generate(cpu.frames.map { |frame| [frame.name, frame.file] }.uniq))
    check = execute(*ruby.command(workload("borrowed_methods.rb"), "--check", path("frames.json")))
    assert_success check
    assert_empty JSON.parse(check.stdout), "frames that are no method from their file"
    wrong = run.truth["frames"].filter_map do |name, patterns|
      chain = ["Case.#{name}", *patterns.map { |pattern| Regexp.new(pattern) }, "Object#work"]
      samples = cpu.under("Case.#{name}").under("Object#work").not_under("[unknown]")
      samples.to_s if samples.empty? || !samples.not_under(*chain).empty?
    end
    assert wrong.empty?, wrong.join("\n")
  end

  test "a C method that its module has wrapped keeps its name", on: :debian do
    wall = attach("wrapped_sleep.rb", 0.1).profile.wall.under("Kernel#sleep", "Kernel#sleep")

    assert_equal [workload("wrapped_sleep.rb"), "<cfunc>"], wall.heaviest.frames.last(2).map(&:file)
    assert_equal "sleep", wall.heaviest.labels[:state]
  end

  test "a class that is named after it first ran has its name from then on" do
    run = attach("named_later.rb", 0.8, flags: %w[-F 499])
    named = run.profile.cpu.under("Phase.named").under("Workload.burn")
    job = named.under("ActiveJob::Execution#perform_now")

    assert_equal run.truth["names"].sort, named.by { |sample| sample.caller_of("Workload.burn").name }.keys.sort
    assert_all(named, "the class of a frame that never left the stack") { |sample| sample.under?("Runner#run") }
    assert_equal ["LateJob"], job.values_of(:endpoint)
    refute_empty run.profile.cpu.under("Phase.anonymous").under("total")
    assert_empty run.profile.cpu.frames(/#<|by_hand/)
  end

  test "classes, methods, files and threads keep names that are not UTF-8" do
    run = attach("legacy_encodings.rb", 0.3)
    seen = run.profile.cpu.under("Workload.burn").map do |sample|
      frame = sample.caller_of("Workload.burn")
      { "thread" => hex(sample.labels[:thread_name]), "name" => hex(frame.name), "file" => hex(frame.file) }
    end

    assert_equal run.truth["calls"].sort_by(&:values), seen.uniq.sort_by(&:values)
  end

  private

  def hex(text) = text.b.gsub(/\\x(\h\h)/n) { [Regexp.last_match(1)].pack("H*") }.unpack1("H*")
end
