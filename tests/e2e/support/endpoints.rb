# frozen_string_literal: true

module E2E
  # Compares `endpoint` labels with the frames and times of workloads/lib/witness.rb.
  module Endpoints
    WITNESS = /\AWitness\.in_/
    # An endpoint covers the whole of such a frame, and a witness often only the action or the job in it.
    REQUEST = /\A(Puma::\w+#handle_request|\w+::HttpServer#process_client|Sidekiq::Processor#process|ActiveJob::Execution::ClassMethods#execute)\z/

    def witnessed(sample) = sample.frame(WITNESS)&.then { |frame| [frame.name.delete_prefix("Witness.in_")].pack("H*") }

    # The whole lines of a log in the test's directory.
    def logged(name) = File.exist?(path(name)) ? File.read(path(name)).scan(/.*\n/).map { |line| JSON.parse(line) } : []

    def forget_witnessed = FileUtils.rm_f(path("witness.jsonl"))

    def witnessed_times
      logged("witness.jsonl").group_by { |entry| entry["name"] }.transform_values do |entries|
        %w[cpu_s wall_s].to_h { |key| [key, entries.sum { |entry| entry[key] }] }
      end
    end

    # `inside` is the frame that an action or a job runs under. Only under the frame `during` must they all have a label.
    def assert_endpoints_right(profile, inside:, during: //, percent: 99)
      [profile.cpu, profile.wall].each do |samples|
        known = samples.not_under("[unknown]")
        assert_all(known.where(endpoint: String), "the witness's endpoint, or the rest of a request") do |sample|
          witnessed(sample) ? sample.labels[:endpoint] == witnessed(sample) : sample.under?(REQUEST)
        end
        working = samples.under(during).under(inside)
        assert_over percent, working.where(endpoint: String), of: working
      end
    end

    def assert_endpoint_times(profile, *names)
      witnessed_times.fetch_values(*names).zip(names) do |times, name|
        assert_seconds times["cpu_s"], profile.cpu.under(WITNESS).where(endpoint: name), percent: 10
        assert_seconds times["wall_s"], profile.wall.under(WITNESS).where(endpoint: name), percent: 10
      end
    end
  end
end
