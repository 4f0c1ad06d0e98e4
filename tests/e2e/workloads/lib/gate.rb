# For a workload with no set-up: requiring this file is its `Workload.ready`.
require_relative "workload"
Workload.ready
