# frozen_string_literal: true

require_relative "pprof_builder"

module E2E
  # Writes profiles with made-up requests, as docs/profile.md says they are stored. Times are in milliseconds.
  class RequestBuilder
    MS = 1_000_000
    START = Time.at(1_700_000_000)
    TYPES = PprofBuilder::RBPERF_TYPES.merge(
      "requests" => "count", "request_time" => "nanoseconds", "queue_time" => "nanoseconds",
      "kept_requests" => "count", "kept_wall" => "nanoseconds", "kept_blame" => "nanoseconds"
    ).freeze
    SERVER = "Puma::Request#handle_request@/gems/puma/request.rb:1"

    # A scattered one stands for short waits from all over its request. A holder is [milliseconds, endpoint, *stack].
    Step = Struct.new(:ms, :state, :stack, :holders, :scattered)

    # Like calls of one request. `ms` is their time by state, and `labels` say what was called.
    Calls = Struct.new(:stack, :trips, :ms, :labels)

    def self.step(ms, state, *stack, holders: [], scattered: false)
      Step.new(ms, state, stack.empty? ? ["[unsampled]"] : [SERVER, *stack], holders, scattered)
    end

    def self.write(path, start: START, comments: [], **options)
      PprofBuilder.write(path, types: TYPES, start: start, comments: ["#rbperf.format=1", *comments], **options) do |builder|
        yield new(builder, start)
      end
    end

    # Three requests of 700, 10 and 10 ms, of which two are kept.
    def self.write_example(path)
      action = "Shop#buy@/app/shop.rb:"
      loop = [step(20, "running", "#{action}3"), step(30, "io", "#{action}4", "PG#exec@/gems/pg.so:0")] * 10
      wait = step(100, "lock", "#{action}5", "Mutex#lock@<cfunc>:0", holders: [[90, "Shop#restock", "Stock#count@/app/stock.rb:9"]])
      write(path) do |profile|
        profile.request([*loop, wait, step(99, "sleep", "#{action}6"), step(1, "io", scattered: true)], id: 7, trace_id: "ab" * 16)
        [8, nil].each { |id| profile.request([step(10, "running", "#{action}3")], id: id, kept_as: "ordinary") }
      end
    end

    attr_reader :builder

    def initialize(builder, start)
      @builder = builder
      @start_ns = start.to_i * 1000 * MS
    end

    # Counts it and adds its ordinary samples. With an id, it is kept too. `at` is its start, within the profile.
    # `queue` is nil if it is not known.
    def request(steps, id: nil, at: 0, queue: 10, kept_as: "slowest", endpoint: "Shop#buy", pid: 10, thread: "web",
                frame: "[request]", count_is: nil, calls: [], **labels)
      process = { pid: pid, endpoint: endpoint, **labels.slice(:service_name) }
      own = { **process, thread_id: thread.sum, thread_name: thread }
      ns = (steps.sum(&:ms) * MS).round
      bucket = (2**(((32 * Math.log2(ns)).floor + 0.5) / 32)).round
      queue_is = queue ? nil : "unknown"

      @builder.add(frame, requests: 1, queue_time: (queue || 0) * MS, latency_ns: bucket, count_is: count_is, queue_is: queue_is, **process)
      steps.each do |step|
        @builder.add(frame, request_time: step.ms * MS, state: step.state, **process)
        @builder.add(*step.stack, wall: step.ms * MS, cpu: step.state == "running" ? step.ms * MS : 0, state: step.state, **own, **labels)
      end
      calls.each { count_calls(_1, count_is: count_is, **process) }
      return unless id

      own.merge!(labels.slice(:trace_id), request_id: id, request_start_ns: @start_ns + (at * MS))
      @builder.add(frame, kept_requests: 1, latency_ns: ns, queue_ns: queue && (queue * MS), queue_is: queue_is, kept_as: kept_as, **own)
      keep(steps, ns, own)
      calls.each { @builder.add(*_1.stack, kept_calls: _1.trips, call_ns: (_1.ms.values.sum * MS).round, step_ns: 0, **_1.labels, **own) }
    end

    private

    def count_calls(calls, **process)
      mean_ms = calls.ms.values.sum / calls.trips
      labels = { **process, **calls.labels, repeats: calls.trips, call_ns: mean_ms < 1 ? nil : (2**Math.log2(mean_ms).floor) * MS }

      @builder.add(*calls.stack, calls: calls.trips * calls.labels.fetch(:batch, 1), **labels)
      calls.ms.each { |state, ms| @builder.add(*calls.stack, call_time: ms * MS, state: state.to_s, **labels) }
    end

    # A step on a CPU has a tick for each 10 ms.
    def keep(steps, duration_ns, own)
      steps.reduce(0) do |start_ns, step|
        labels = { **own, state: step.state, step_ns: step.scattered ? duration_ns : start_ns }
        samples = step.state == "running" ? (step.ms / 10.0).ceil : 1
        @builder.add(*step.stack, kept_wall: step.ms * MS, step_samples: step.stack.one? ? 0 : samples, **labels)
        step.holders.each do |ms, endpoint, *stack|
          @builder.add(*stack, kept_blame: ms * MS, holder_endpoint: endpoint, holder_thread_name: "other", **labels)
        end
        start_ns + (step.ms * MS).round
      end
    end
  end
end
