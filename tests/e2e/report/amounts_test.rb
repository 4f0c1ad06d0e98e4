# frozen_string_literal: true

require_relative "reporting"

class AmountsTest < E2E::Test
  include Reporting

  test "fractions and very large values are shown as what they are", on: :debian do
    seconds = build(types: { "time" => "seconds" }, default: "time") { |builder| builder.add("a", time: 10**12) }

    assert_match(/^Total samples: 4\n.*^ +2\.5  62\.5% /m, report(saved("a", "a 2.5\nb 1.5\n")))
    assert_includes report(saved("a", "a #{(2**62) + 1}\n")), "Total samples: 4.61e+18"
    assert_includes report(seconds), "Total time: 1.00e+12 s"
  end

  test "without --all, JSON has only the methods with a value of their own", on: :debian do
    assert_equal(["work"], summary_of(saved("a", "main;work 1\n")).dig("methods", "rows").map { _1["name"] })
  end
end
