# frozen_string_literal: true

require_relative "viewing"
require_relative "../report/calling"

class PageCallsTest < E2E::Test
  include Viewing
  include Calling

  test "the page has the summary's tables of calls, and a flame graph of their time by dependency", on: :debian do
    on_page(tracker, "--type", "call_time") do
      assert_match(/ postgres redis http$.*^ +850 ms +520 +26 +postgres SELECT journals/m, browser.text("#summary-text"))
      assert_in_delta 1.55, seconds_in(chosen_box.last), 1e-9
      browser.choose("select[name=dependency]", "http")
      assert_in_delta 0.6, seconds_in(chosen_box.last), 1e-9
    end
  end
end
