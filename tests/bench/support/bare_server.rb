# frozen_string_literal: true

module Bench
  # workloads/bare.ru on Puma, in one process, for a Section.
  module BareServer
    include E2E::Stacks

    private

    def boot_bare
      @port = free_port
      puma = start("puma", "-C", "-", "-e", "production", "-w", 0, "-t", "5:5", "-b", "tcp://127.0.0.1:#{@port}", "#{WORKLOADS}/bare.ru")
      E2E.wait_until("Puma to boot") { puma.stdout.include?("Use Ctrl-C") || !puma.running? }
      puma.running? ? Subject.single(puma) : raise(puma.transcript)
    end

    def load_bare(seconds)
      load = start("wrk", "-t1", "-c4", "-d#{seconds}s", "-s", "#{WORKLOADS}/many_ids.lua", "http://127.0.0.1:#{@port}")
      sleep seconds
      assert_success(load.wait)
    end

    def bare_count = Integer(get("/count"))
  end
end
