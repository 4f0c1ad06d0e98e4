# frozen_string_literal: true

module E2E
  # What rbperf recorded. Start from a sample type and narrow it down:
  #   profile.wall.thread("worker").under("Shop#price").state("lock").seconds
  class Profile < Pprof
    def cpu = self["cpu"]
    def wall = self["wall"]
    def ticks = self["samples"]
    def gvl_blame = self["gvl_blame"]
    def lock_blame = self["lock_blame"]
    def gc_count = self["gc_count"]
    def seconds = duration_ns / 1e9

    def [](type)
      column = units.keys.index(type) or raise "no sample type #{type} among #{units.keys}"
      samples = records.map { |record| Sample.new(record.frames, record.values[column], record.labels) }
      Samples.new(samples.reject { |sample| sample.value.zero? }, type)
    end

    # The value of a `#key=value` comment; an Integer if it is all digits.
    def stat(key)
      comment = comments.find { |text| text.start_with?("##{key}=") } or raise "no #{key} among #{comments}"
      value = comment.delete_prefix("##{key}=")
      value.match?(/\A\d+\z/) ? Integer(value, 10) : value
    end

    def process_stat(pid, key) = stat("process.#{pid}.#{key}")
  end

  # Frames run from the root to the leaf.
  Sample = Struct.new(:frames, :value, :labels) do
    def names = @names ||= frames.map(&:name)
    def leaf = frames.last
    def frame(name) = frames.find { |frame| name === frame.name }

    def caller_of(name)
      index = names.index { |candidate| name === candidate }
      frames[index - 1] if index&.positive?
    end

    def under?(*chain)
      names.each_cons(chain.size).any? { |run| chain.zip(run).all? { |name, candidate| name === candidate } }
    end
  end

  # The samples of one type. Filters take strings or regular expressions and return Samples.
  class Samples
    include Enumerable

    def initialize(samples, description)
      @samples = samples
      @description = description
    end

    def each(&block) = @samples.each(&block)
    def empty? = @samples.empty?
    def total = sum(&:value)
    def seconds = total / 1e9
    def share_of(whole) = total.fdiv(whole.total)

    def select(description = "selected", &block) = Samples.new(@samples.select(&block), "#{@description}, #{description}")
    def reject = select { |sample| !yield(sample) }

    def where(**labels)
      select(labels.map { |key, value| "#{key} #{value}" }.join(", ")) do |sample|
        labels.all? { |key, value| value === sample.labels[key] }
      end
    end

    def pid(pid) = where(pid: pid)
    def thread(name) = where(thread_name: name)
    def state(state) = where(state: state)

    # Stacks in which these frames call one another directly, root first.
    def under(*chain) = select("under #{chain.join(" > ")}") { |sample| sample.under?(*chain) }
    def not_under(*chain) = select("not under #{chain.join(" > ")}") { |sample| !sample.under?(*chain) }
    def leaf(name) = select("leaf #{name}") { |sample| name === sample.leaf.name }

    # Totals by a label or by the block's result, largest first.
    def by(label = nil, &key)
      key ||= ->(sample) { sample.labels[label] }
      group_by(&key).transform_values { |samples| samples.sum(&:value) }.sort_by { |_, value| -value }.to_h
    end

    def values_of(label) = by(label).keys
    def frames(name = //) = flat_map(&:frames).uniq.select { |frame| name === frame.name }
    def heaviest = max_by(&:value)

    # The heaviest stacks, for failure messages.
    def to_s
      rows = by { |sample| [sample.labels.values_at(:thread_name, :state), sample.frames.last(4)] }
      lines = rows.first(8).map do |(labels, frames), value|
        stack = frames.map { |frame| "#{frame.name[0, 60]}:#{frame.line}" }.join(" > ")
        format("  %5.1f%% [%s] %s", 100.0 * value / total, labels.compact.join(", "), stack)
      end
      ["#{@description}: #{total} in #{count} samples", *lines].join("\n")
    end
    alias inspect to_s
  end
end
