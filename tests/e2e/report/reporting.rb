# frozen_string_literal: true

require_relative "../helper"
require_relative "pprof_builder"

# Profiles with known contents, and what `rbperf report` makes of them.
module Reporting
  SECOND = 1_000_000_000

  def build(name = "profile.pb.gz", **options, &block) = E2E::PprofBuilder.write(path(name), **options, &block)

  # Adds a thread's time in one state.
  def spend(builder, seconds, *stack, state: "running", thread: "main", pid: 10, **labels)
    cpu = %w[running gc].include?(state) ? seconds : 0
    builder.add(*stack, wall: seconds * SECOND, cpu: cpu * SECOND, samples: cpu * 99, state: state, pid: pid,
                        thread_id: thread.sum, thread_name: thread, **labels)
  end

  def report(*args, **options) = rbperf("report", *args, **options).tap { |child| assert_success child }.stdout
  def summary_of(*args) = JSON.parse(report("-f", "json", *args))

  def folded(*args, **options)
    report("-f", "folded", *args, **options).lines.grep_v(/\A# rbperf /).to_h { |line| line.rpartition(" ").then { |stack, _, value| [stack, Integer(value)] } }
  end

  def saved(name, content) = path(name).tap { |file| File.binwrite(file, content) }
end
