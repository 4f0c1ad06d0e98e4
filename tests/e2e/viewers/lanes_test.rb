# frozen_string_literal: true

require_relative "viewing"
require_relative "../report/request_builder"

class LanesTest < E2E::Test
  include Viewing

  LANES = "#lanes canvas"
  NAMES_PX = 240
  AXIS_PX = 22

  test "a GVL wait has its place, its colour and the holder of that moment" do
    run = attach("gvl_turns.rb", 0.9, flags: %w[--timeline])
    waits = run.profile.wall.thread("victim").state("gvl_wait").select { |wait| wait.value > 0.05e9 }
    turn_ns = run.truth["turned_at"] * 1e9
    early = waits.select { |wait| wait.labels[:end_timestamp_ns] < turn_ns }.heaviest
    late = waits.select { |wait| wait.labels[:end_timestamp_ns] - wait.value > turn_ns }.heaviest

    on_page(run.recorder.output) do
      browser.click("#tab-timeline")
      browser.choose("[name=thread_name]", "victim")
      { early => /\Afirst .*Workload\.(burn|cpu)/m, late => /\Asecond .*Workload\.(burn|cpu)/m }.each do |wait, holder|
        point = middle_of(wait, run.profile)
        assert_equal "gvl_wait", colour_at(LANES, point, among: %w[running gvl_wait sleep])
        browser.click(LANES, point)
        assert_within wait.value / 1e9, seconds_in(browser.text("#segment h2")), "the wait", percent: 1
        assert_match holder, browser.text(".holder")
      end
      browser.click(".holder summary")
      assert_includes browser.text(".holder"), "Hog#late"
    end
  end

  test "the page offers no empty type and adds no kept time to wall; that of one request has its lock's holder", on: :debian do
    file = E2E::RequestBuilder.write_example(path("made.pb.gz"))

    on_page(file) do
      assert_equal(%w[cpu wall requests request_time queue_time kept_requests kept_wall kept_blame],
                   browser.texts("#type option").map { _1[/\w+/] })
      { "wall" => 0.72, "kept_wall" => 0.71 }.each do |type, seconds|
        browser.choose("#type", "#{type}:")
        assert_in_delta seconds, seconds_in(chosen_box.last), 1e-9
      end
    end
    browser.visit(convert(file, "request.html", "--request", 7))
    browser.press("4")
    assert_in_delta 0.699, shown_seconds, 1e-9 # its last millisecond has no one place in time
    browser.press("w")
    assert_match(/\Aother .*Stock#count/m, browser.text(".holder"))
    assert_empty browser.complaints
  end

  test "the timeline zooms and finds waits by mouse and by keyboard", on: :debian do
    run = attach("lock_blame.rb", 0.3, flags: %w[--timeline])

    on_page(run.recorder.output) do
      browser.press("4")
      whole = shown_seconds
      assert_within run.profile.seconds, whole, "the range", percent: 2
      browser.drag(LANES, [x_of(0.25), 30], [x_of(0.5), 30])
      assert_within whole / 4, shown_seconds, "the range", percent: 2
      browser.press("-")
      assert_within whole / 2, shown_seconds, "the range", percent: 2
      browser.press("Escape")
      assert_equal whole, shown_seconds

      browser.choose("[name=thread_name]", "mutex-victim")
      20.times { browser.press("w") unless browser.text("#segment h2").start_with?("lock") }
      assert_match(/\Amutex-owner .*mostly sleep.*Owner#long/m, browser.text(".holder"))

      browser.choose("[name=state]", "lock")
      listed = browser.texts("#longest ol:first-of-type button").map { |text| seconds_in(text) }
      assert_equal listed.sort.reverse, listed
      browser.click("#longest button")
      longest = run.profile.wall.thread("mutex-victim").state("lock").heaviest
      assert_within longest.value / 1e9, seconds_in(browser.text("#segment h2")), "the longest wait", percent: 1
    end
  end

  private

  def shown_seconds = seconds_in(browser.text("#timeline-range"))

  def x_of(share)
    width = browser.box(LANES)["width"]
    names = [NAMES_PX, width / 4.0].min
    names + ((width - names) * share)
  end

  # In the first lane.
  def middle_of(sample, profile)
    middle_ns = sample.labels[:end_timestamp_ns] - (sample.value / 2) - profile.time_ns
    [x_of(middle_ns.fdiv(profile.duration_ns)), AXIS_PX + (ROW_PX / 2)]
  end
end
