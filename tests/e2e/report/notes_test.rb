# frozen_string_literal: true

require_relative "reporting"
require_relative "request_builder"

class NotesTest < E2E::Test
  include Reporting

  # Seconds of each process without the GVL probe, beside one with it that has 100 s.
  test "GVL waits are a lower bound only for the processes that lacked the probe, unless they were brief forks", on: :debian do
    { [0.01] * 12 => nil, [0.4] => nil, [0.6] => "in 1 of 2 processes", [0.4] * 3 => "in 3 of 4 processes" }.each do |lives, scope|
      assert_equal [*scope].map { "GVL waits are a lower bound #{_1}; `rbperf doctor -p PID` says why." }, notes(lives, [100]), lives
    end
    assert_equal ["GVL waits are a lower bound; `rbperf doctor -p PID` says why."], notes([0.01], [])
  end

  test "a note says why there are no counts, only if there were requests", on: :debian do
    dispatch = "Sinatra::Base#call@/gems/sinatra.rb:1"
    mailer = "AbstractController::Base#process_action@/gems/actionpack.rb:1"
    notes = [[E2E::RequestBuilder::TYPES, dispatch], [E2E::PprofBuilder::RBPERF_TYPES, dispatch],
             [E2E::PprofBuilder::RBPERF_TYPES, "work@app.rb:1"], [E2E::RequestBuilder::TYPES, mailer]]
    notes.map! do |types, frame|
      summary_of(build(types: types, comments: ["#rbperf.format=1"]) { spend _1, 1, frame })["notes"].grep(/not counted/).join
    end

    assert_match(/the server is not Puma/, notes[0])
    assert_match(/--no-requests/, notes[1])
    assert_equal ["", ""], notes[2..]
  end

  private

  def notes(unprobed, probed)
    processes = (unprobed.product(["lower-bound"]) + probed.product(["scheduler+uprobe"])).each.with_index(1)
    file = build(comments: processes.map { |(_, method), pid| "#process.#{pid}.gvl_method=#{method}" }) do |builder|
      processes.each { |(seconds, _), pid| spend(builder, seconds.to_r, "work@app.rb:1", pid: pid) }
    end
    summary_of(file)["notes"].grep(/lower bound/)
  end
end
