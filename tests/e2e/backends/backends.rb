# frozen_string_literal: true

require "net/http"
require_relative "../helper"
require_relative "../support/agent"
%w[protoc server pyroscope otlp datadog].each { |name| require_relative "mocks/#{name}" }

module E2E
  # An agent that sends to mocks. Its directory output is the witness of which periods there were.
  module Backends
    include Agent

    CONTAINER = "c0ffee" * 10 + "c0de"
    QUICK = { retry_min: "20ms", retry_max: "100ms" }.freeze
    HTTP = "[http]\nlisten = 127.0.0.1:0\npublic_pprof = yes\n"

    def mock(kind, **options) = kind.new(**options).tap { |server| mocks << server }
    def mock_all = %i[Pyroscope Otlp Datadog].map { |name| mock(Mocks.const_get(name)) }

    def after_teardown
      super
    ensure
      mocks.each(&:close)
    end

    def ini(name, **keys) = "[#{name}]\n#{keys.compact.map { |key, value| "#{key} = #{value}\n" }.join}"

    # Each period goes by itself, and through no proxy of the environment's.
    def output(server, name = nil, **keys)
      ini([server.class.name[/\w+\z/].downcase, *name].join(" "), url: server.url, proxy: "none", interval: "1ms", **QUICK, **keys)
    end

    def configure(*sections, **settings) = write_agent_config(sections.join, period: "300ms", frequency: 99, overhead: 100, **settings)

    def start_service(name = "busy.rb", *args, service: "shop", cgroup: "plain", env: {})
      start_workload(name, *(args.empty? ? [600] : args), through: in_cgroup(cgroup), env: { "OTEL_SERVICE_NAME" => service }.merge(env))
    end

    # Runs the targets under the agent, and returns the witness's periods.
    def profile_to_the_end(*targets)
      agent = start_agent
      targets.each(&:go).each(&:wait_until_done)
      stop_agent(agent).tap { assert_no_violations }
    end

    def assert_no_violations = assert_empty(mocks.flat_map(&:violations).uniq)

    def address(agent) = agent.stderr.scan(%r{^Listening on http://(\S+)}).last.first

    def get(agent, target, headers = {})
      host, port = address(agent).split(":")
      Net::HTTP.start(host, port, nil) { |http| http.get(target, headers) }
    end

    def metrics(agent, headers = {})
      get(agent, "/metrics", headers).body.lines.grep_v(/\A#/).to_h { |line| line.rpartition(" ").then { |name, _, value| [name, Float(value)] } }
    end

    # As the agent counts an output's periods now: "periods", "delivered", "waiting", and each reason for a drop.
    def counts(agent, output)
      metrics(agent).filter_map do |name, value|
        match = /\Arbperf_output_(\w+?)(_periods)?(_total)?\{output="#{output}"(,reason="(\w+)")?\}/.match(name)
        [match[5] || match[1], value.to_i] if match
      end.to_h
    end

    # The same, from a spool on disk.
    def ledger(output, spool = path("spool"))
      File.readlines("#{spool}/#{output}/ledger").to_h(&:split).transform_values(&:to_i)
    end

    def consumer(program)
      "#{CACHE}/#{program}".tap { |file| skip "#{File.basename(file)} is not installed: run scripts/install-consumers" unless File.executable?(file) }
    end

    def free_port = TCPServer.open("127.0.0.1", 0) { |socket| socket.addr[1] }

    # A disk that only this test sees.
    def small_disk(size = "128k")
      Dir.mkdir(path("disk"))
      holder = start("unshare", "--mount", "sh", "-ec", "mount -t tmpfs -o size=#{size} none disk; echo mounted >&2; exec sleep 600")
      holder.wait_for(/^mounted/)
      "/proc/#{holder.pid}/root#{path("disk")}"
    end

    def secret(name, text) = path(name).tap { |file| File.write("#{file}.new", text, perm: 0o600) && File.rename("#{file}.new", file) }

    private

    def mocks = @mocks ||= []
  end
end
