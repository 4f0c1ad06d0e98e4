# frozen_string_literal: true

module E2E
  # Compares `endpoint` labels with the frames and sums of workloads/lib/witness.rb.
  module Endpoints
    def witnessed(sample) = sample.frame(/\AWitness\.in_/)&.then { |frame| [frame.name.delete_prefix("Witness.in_")].pack("H*") }

    # `inside` is the frame that an action or a job runs under. Only under the frame `during` must they all have a label.
    def assert_endpoints_right(profile, inside:, during: //)
      [profile.cpu, profile.wall].each do |samples|
        known = samples.not_under("[unknown]")
        assert_all(known.where(endpoint: String), "the witness's endpoint") { |sample| sample.labels[:endpoint] == witnessed(sample) }
        working = samples.under(during).under(inside)
        assert_over 99, working.where(endpoint: String), of: working
      end
    end

    def assert_endpoint_times(sums, profile, name)
      assert_seconds sums["cpu_s"], profile.cpu.where(endpoint: name), percent: 10
      assert_seconds sums["wall_s"], profile.wall.where(endpoint: name), percent: 10
    end
  end
end
