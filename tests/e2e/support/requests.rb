# frozen_string_literal: true

module E2E
  # The failure of a comparison with a workload's clock that is finer than a millisecond.
  class WrongTimes < Minitest::Assertion; end
  # The same, where only a 99th percentile is wrong. One collection just beside a request can decide that.
  class WrongTail < WrongTimes; end

  # Compares a profile's requests and jobs with the lines of workloads/lib/request_witness.rb.
  module Requests
    include Endpoints

    # A time is right if it is within either of these.
    Tolerance = Struct.new(:seconds, :share)
    DURATION = Tolerance.new(0.0005, 0.03)
    QUEUE = Tolerance.new(0.001, 0.05)
    BUCKET_PERCENT = 1.1

    # One figure of an endpoint, in seconds. The truth is a range where the witness knows only bounds.
    Figure = Struct.new(:name, :truth, :recorded, :tolerance) do
      def nearest = truth.is_a?(Range) ? recorded.clamp(truth) : truth
      def error = recorded - nearest
      def right? = error.abs <= [tolerance.seconds, tolerance.share * nearest].max
      def to_s = format("%s %.2f%+.2f%s", name, 1000 * nearest, 1000 * error, right? ? "" : " WRONG")
    end

    def witnessed_requests = logged("requests.jsonl")
    def witnessed_counts = witnessed_requests.map { |request| request["name"] }.tally

    # The lengths of the clients' TLS handshakes. What those waited for the server is queue time too.
    def handshakes = @handshakes ||= []

    def forget_requests
      File.truncate(path("requests.jsonl"), 0)
      handshakes.clear
    end

    # `queue: false` is for where the time in a queue cannot be seen, and must be marked so.
    def assert_requests_right(profile, kind: "[request]", queue: true, count_is: nil)
      assert_counts_right profile
      assert_equal [[kind]], profile["requests"].map(&:names).uniq
      assert_equal [count_is], profile["requests"].values_of(:count_is)
      assert_equal [queue ? nil : "unknown"], profile["requests"].values_of(:queue_is)
      assert_states_add_up profile
      assert_samples_named profile
      assert_times_right profile, queue
    end

    def assert_counts_right(profile, truth = witnessed_counts)
      counts = profile["requests"].by(:endpoint)

      refute_empty truth
      assert truth.keys.sort == counts.keys.sort && truth.all? { |name, count| (counts[name] - count).abs <= count / 1000 },
             -> { "expected the counts #{truth.sort.to_h}\nbut got #{counts.sort.to_h}" }
    end

    # Whatever runs under the witness's frame, as all middleware does, has the name that its request was counted by.
    def assert_samples_named(profile)
      [profile.cpu, profile.wall].map { |samples| samples.under(WITNESS) }.reject(&:empty?).each do |samples|
        assert_all(samples, "the witness's endpoint") { |sample| sample.labels[:endpoint] == witnessed(sample) }
      end
    end

    # Nowhere in the file, whether a sample refers to it or not.
    def assert_private(recorder, *secrets)
      bytes = Zlib.gunzip(File.binread(recorder.output))

      secrets.each { |secret| refute bytes.include?(secret), "the profile has #{secret}" }
    end

    private

    def assert_states_add_up(profile)
      profile["requests"].group_by { |bucket| bucket.labels[:endpoint] }.each do |name, buckets|
        seconds = buckets.sum { |bucket| bucket.value * bucket.labels[:latency_ns] } / 1e9
        assert_seconds seconds, profile["request_time"].where(endpoint: name), percent: BUCKET_PERCENT
      end
      steps = profile["kept_wall"].by(:request_id)
      assert_all(profile["kept_requests"], "steps that add up") { |kept| steps[kept.labels[:request_id]] == kept.labels[:latency_ns] }
    end

    def assert_times_right(profile, queue)
      figures = witnessed_requests.group_by { |request| request["name"] }.sort.to_h do |name, requests|
        ["#{requests.size} of #{name}", percentiles(profile, name, requests) + means(profile, name, requests, queue)]
      end
      table = figures.map { |endpoint, row| "#{endpoint}: #{row.join(", ")}" }.join("\n")

      puts table.gsub(/^/, "      ") if ENV["RBPERF_TEST_VERBOSE"]
      wrong = figures.values.flatten.reject(&:right?).map(&:name).uniq
      return if wrong.empty?

      raise wrong == ["p99"] ? WrongTail : WrongTimes, "some times are wrong; each is the truth and the error, in ms:\n#{table}"
    end

    def percentiles(profile, name, requests)
      truth = requests.map { |request| request["wall_s"] }
      recorded = profile["requests"].where(endpoint: name).flat_map { |bucket| [bucket.labels[:latency_ns] / 1e9] * bucket.value }

      [50, 99].map { |percent| Figure.new("p#{percent}", percentile(truth, percent), percentile(recorded, percent), DURATION) }
    end

    def percentile(values, percent) = values.sort[(values.size * percent).fdiv(100).ceil - 1]

    def means(profile, name, requests, queue)
      truth = ->(key) { requests.sum { |request| request[key] } / requests.size }
      recorded = ->(type, **labels) { profile[type].where(endpoint: name, **labels).seconds / requests.size }
      handshake_s = handshakes.empty? ? 0 : handshakes.sum / witnessed_requests.size

      [Figure.new("mean", truth["wall_s"], recorded["request_time"], DURATION),
       Figure.new("cpu", truth["cpu_s"], recorded["request_time", state: /\A(running|gc)\z/], DURATION),
       Figure.new("sleep", truth["asked_s"]..truth["slept_s"], recorded["request_time", state: "sleep"], DURATION),
       Figure.new("queue", queue ? truth["queue_s"]..(truth["queue_s"] + handshake_s) : 0, recorded["queue_time"], QUEUE)]
    end
  end
end
