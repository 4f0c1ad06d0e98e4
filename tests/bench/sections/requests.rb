# frozen_string_literal: true

require_relative "requests/added_cpu"
require_relative "requests/growth"
require_relative "requests/other_processes"

module Bench
  # Each of its three parts is a module in requests/.
  class Requests < Section
    include BareServer
    include ShopServer
    include E2E::Redmine
    include AddedCpu
    include Growth
    include OtherProcesses

    TITLE = "what counting and timing every request and call costs"
    ROUNDS = 5

    def measure
      bare = boot_bare
      call_ns = measure_other_processes(bare)
      measure_added_cpu(bare, call_ns)
      measure_growth
    end
  end
end
