# frozen_string_literal: true

require "zlib"

module E2E
  # One protobuf message, decoded without a schema. Field numbers are those of profile.proto.
  class Message
    def initialize(bytes)
      @fields = Hash.new { |fields, number| fields[number] = [] }
      reader = Reader.new(bytes)
      until reader.done?
        number, wire_type = reader.varint.divmod(8)
        @fields[number] << reader.value(wire_type)
      end
    end

    def integer(number) = integers(number).last || 0
    def strings(number) = @fields[number]
    def messages(number) = @fields[number].map { |bytes| Message.new(bytes) }

    # Repeated integers come one by one or packed into a string.
    def integers(number)
      @fields[number].flat_map { |value| value.is_a?(String) ? Reader.new(value).varints : value }
    end

    class Reader
      def initialize(bytes)
        @bytes = bytes
        @position = 0
      end

      def done? = @position >= @bytes.bytesize
      def varints = [].tap { |values| values << varint until done? }

      def value(wire_type)
        case wire_type
        when 0 then varint
        when 2 then take(varint)
        else raise "wire type #{wire_type} does not occur in pprof"
        end
      end

      def varint
        value = 0
        0.step(63, 7) do |shift|
          byte = @bytes.getbyte(@position) or raise "truncated varint"
          @position += 1
          value |= (byte & 0x7f) << shift
          return value >= 2**63 ? value - 2**64 : value if byte < 0x80
        end
        raise "overlong varint"
      end

      private

      def take(size)
        raise "truncated field" if @position + size > @bytes.bytesize

        @bytes.byteslice(@position, size).tap { @position += size }
      end
    end
  end

  Frame = Struct.new(:name, :file, :line) do
    def to_s = "#{name} (#{file}:#{line})"
  end

  # A gzipped pprof file. It shares no code with rbperf, so that a fault in rbperf's writer cannot
  # hide behind the same fault in its reader. Raises on a dangling id or a string that is not UTF-8.
  class Pprof
    Record = Struct.new(:frames, :values, :labels) # rubocop:disable Lint/StructNewOverride

    attr_reader :units, :default_type, :records, :comments, :time_ns, :duration_ns

    def initialize(path)
      message = Message.new(Zlib.gunzip(File.binread(path)))
      @strings = read_strings(message)
      @units = message.messages(1).to_h { |type| [string(type, 1), string(type, 2)] }
      @default_type = string(message, 14)
      @comments = message.integers(13).map { |index| @strings.fetch(index) }
      @time_ns = message.integer(9)
      @duration_ns = message.integer(10)
      @locations = read_locations(message)
      @records = message.messages(2).map { |sample| read_record(sample) }
    end

    private

    def string(message, number) = @strings.fetch(message.integer(number))

    def read_strings(message)
      strings = message.strings(6).map { |bytes| bytes.dup.force_encoding(Encoding::UTF_8) }
      raise "the string table does not start with an empty string" unless strings.first == ""

      strings.each { |text| raise "not UTF-8: #{text.inspect}" unless text.valid_encoding? }
    end

    def read_locations(message)
      functions = message.messages(5).to_h { |entry| [entry.integer(1), [string(entry, 2), string(entry, 4)]] }
      message.messages(4).to_h do |location|
        frames = location.messages(4).map { |line| Frame.new(*functions.fetch(line.integer(1)), line.integer(2)) }
        [location.integer(1), frames]
      end
    end

    def read_record(sample)
      values = sample.integers(2)
      raise "a sample has #{values.size} values for #{units.size} types" unless values.size == units.size
      raise "a sample has a negative value: #{values}" if values.any?(&:negative?)

      labels = sample.messages(3).to_h do |label|
        [string(label, 1).to_sym, label.integer(2).zero? ? label.integer(3) : string(label, 2)]
      end
      Record.new(sample.integers(1).flat_map { |id| @locations.fetch(id) }.reverse, values, labels)
    end
  end
end
