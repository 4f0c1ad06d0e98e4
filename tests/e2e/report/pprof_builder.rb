# frozen_string_literal: true

require "zlib"

module E2E
  # Writes pprof files with known contents. It shares no code with rbperf.
  class PprofBuilder
    RBPERF_TYPES = { "samples" => "count", "cpu" => "nanoseconds", "wall" => "nanoseconds", "gvl_blame" => "nanoseconds",
                     "lock_blame" => "nanoseconds", "gc_count" => "count" }.freeze

    # Yields a builder, whose samples go straight to the file.
    def self.write(path, types: RBPERF_TYPES, default: "cpu", start: Time.at(1_700_000_000), seconds: 10, comments: [])
      Zlib::GzipWriter.open(path) do |out|
        builder = new(out, types)
        yield builder
        builder.finish(default, (start.to_r * 1e9.to_r).to_i, (seconds * 1e9).round, comments)
      end
      path
    end

    def initialize(out, types)
      @out = out
      @types = types
      @strings = Hash.new { |ids, text| ids[text] = ids.size }.tap { |ids| ids[""] }
      @frames = Hash.new { |ids, frame| ids[frame] = ids.size + 1 }
    end

    # A frame is "name", or "name@file:line", which may end in "+START" for its method's first line. The stack starts at the root. Keywords are values by type, or else labels.
    def add(*stack, **fields)
      labels = fields.reject { |key, _| @types.key?(key.to_s) }
      add_encoded(path(stack), values(fields), labels(labels))
    end

    # The parts of a sample, for those who need a million and can use each part many times.
    def path(stack) = stack.reverse.map { |frame| varint(@frames[frame]) }.join
    def values(fields) = bytes(2, @types.keys.map { |type| varint(fields.fetch(type.to_sym, 0).round) }.join)
    def add_encoded(path, values, labels) = @out.write(bytes(2, bytes(1, path) << values << labels))

    def labels(fields)
      fields.compact.map do |key, value|
        bytes(3, string(1, key.to_s) << (value.is_a?(String) ? string(2, value) : number(3, value)))
      end.join
    end

    def finish(default, start_ns, duration_ns, comments)
      @types.each { |name, unit| @out.write(bytes(1, string(1, name) << string(2, unit))) }
      write_frames
      @out.write(number(9, start_ns), number(10, duration_ns), string(14, default), *comments.map { |text| string(13, text) })
      @strings.each_key { |text| @out.write(bytes(6, text.b)) }
    end

    private

    def write_frames
      functions = Hash.new { |ids, function| ids[function] = ids.size + 1 }
      @frames.each do |frame, id|
        name, file, line, start = frame.match(/\A(.*)@(.*):(\d+)(?:\+(\d+))?\z/m)&.captures || [frame, "", 0]
        @out.write(bytes(4, number(1, id) << bytes(4, number(1, functions[[name, file, start.to_i]]) << number(2, line.to_i))))
      end
      functions.each do |(name, file, start), id|
        @out.write(bytes(5, number(1, id) << string(2, name) << string(4, file) << number(5, start)))
      end
    end

    def varint(value) = (value % (1 << 64)).digits(128).then { |digits| [*digits[0..-2].map { |d| d | 128 }, digits.last].pack("C*") }
    def number(field, value) = [field << 3].pack("C") << varint(value)
    def string(field, text) = number(field, @strings[text])
    def bytes(field, payload) = [(field << 3) | 2].pack("C") << varint(payload.bytesize) << payload
  end
end
