# frozen_string_literal: true

module E2E
  # The time for which a hypervisor keeps this machine from running. A thread's CPU clock leaves it out, and rbperf cannot see it.
  module Steal
    SPOILING_SHARE = 0.02

    # Returns the block's value, and the share of the machine's busy time that was stolen meanwhile.
    def self.during
      before = ticks
      value = yield
      user, nice, system, _idle, _iowait, irq, softirq, steal = ticks.zip(before).map { |now, earlier| now - earlier }

      [value, steal.fdiv([user + nice + system + irq + softirq + steal, 1].max)]
    end

    def self.ticks = File.foreach("/proc/stat").first.split.drop(1).map(&:to_i)
  end
end
