# frozen_string_literal: true

require_relative "../helper"
require_relative "../support/agent"

class GrowthTest < E2E::Test
  include E2E::Agent

  test "a class that one period gains and another loses has not grown", on: %w[debian] do
    target = start_workload("heap_tide.rb", through: in_cgroup)
    write_agent_config(period: "250ms", frequency: 99, overhead: 100, heap: "yes")
    agent = start_agent
    wait_for_periods(1)
    target.go
    E2E.wait_until("a census with the objects") { wait_for_periods(1) && grown["Item"] }

    assert_within 50_000, grown["Item"], "Item", percent: 1
    target.work
    stop_agent(agent)

    refute_includes grown, "Item"
  end

  private

  def grown
    classes = JSON.parse(rbperf("report", "profiles", "-f", "json").stdout).dig("memory", "grown_classes")
    classes.to_a.to_h { |row| row.values_at("name", "objects") }
  end
end
