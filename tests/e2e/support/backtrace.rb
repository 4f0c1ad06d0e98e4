# frozen_string_literal: true

module E2E
  # A stack is right but for an [unknown] frame. The kernel cannot read a page while it moves it, which can cause one.
  class UnknownFrame < Minitest::Assertion; end

  # Compares a recorded stack with what `caller_locations` said at the same place. Both sides are
  # first brought to one spelling; docs/testing.md lists the differences.
  module Backtrace
    OWNER = /\A((?:block (?:\(\d+ levels\) )?in )?)[A-Z][\w:]*[#.]/
    TEMPLATE_SUFFIX = /_{2,3}\d+_\d+\z/
    HANDLER = /\A(rescue|ensure) in /

    # `locations` are [label, path, line], root first, and end with the caller of the method `above`.
    def assert_backtrace(locations, samples, above:)
      expected = Backtrace.from_ruby(locations).map(&:to_s)
      stacks = samples.under(above).map { |sample| sample.frames.take_while { |frame| frame.name != above } }
      refute_empty stacks, "nothing under #{above} in #{samples}"
      partly_unknown, known = stacks.uniq.partition { |frames| frames.any? { |frame| frame.name == "[unknown]" } }
      known.each { |frames| assert_equal expected.join("\n"), Backtrace.from_rbperf(frames).join("\n") }
      return if partly_unknown.empty?

      raise UnknownFrame, "a stack has an unknown frame:\n#{Backtrace.from_rbperf(partly_unknown.first).join("\n")}"
    end

    def self.from_ruby(locations)
      frames = locations.each_with_object([]) do |(label, path, line), stack|
        next stack.last.line = line if label.match?(HANDLER)

        label = label.sub(TEMPLATE_SUFFIX, "") unless path.to_s.end_with?(".rb")
        stack << Frame.new(label, path, line)
      end
      normalise(frames)
    end

    def self.from_rbperf(frames) = normalise(frames.map(&:dup))

    def self.normalise(frames)
      frames.each_with_index do |frame, index|
        frame.name = frame.name.sub(OWNER, '\1')
        next unless index.positive? && built_in?(frame)

        frame.file = frames[index - 1].file
        frame.line = frames[index - 1].line
      end
    end

    def self.built_in?(frame)
      frame.file.start_with?("<internal:") || (frame.line.zero? && frame.file.match?(/\A<cfunc>\z|\.so\b/))
    end
  end
end
