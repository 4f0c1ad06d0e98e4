# frozen_string_literal: true

require "socket"

module E2E
  # workloads/kiosk.ru on Debian's Puma.
  module Kiosk
    TEA = "GET /tea/:ms"
    COFFEE = "GET /coffee"

    # What the server measured of some requests, in seconds.
    Truth = Struct.new(:requests) do
      def [](endpoint) = Truth.new(requests.select { |request| request["endpoint"] == endpoint })
      def count = requests.size
      def durations = requests.map { |request| request["seconds"] }.sort
      def percentile(percent) = durations[(count * percent / 100.0).ceil - 1]
      def mean_queue = requests.sum { |request| request["queue_s"] } / count
    end

    class Server < Target
      def port = @port ||= Integer(E2E.wait_until("Puma to listen") { stdout[%r{Listening on http://127.0.0.1:(\d+)}, 1] })

      # Returns the connection. Only a request with the time of its sending is in the truth.
      def send_request(page, counted: true)
        TCPSocket.new("127.0.0.1", port).tap do |socket|
          socket.write("GET #{page} HTTP/1.0\r\nHost: 127.0.0.1\r\n#{"X-Sent: #{E2E.now}\r\n" if counted}\r\n")
        end
      end

      def fetch(*pages, **options)
        pages.map { |page| send_request(page, **options) }.each do |socket|
          raise "a request failed" unless socket.read.match?(%r{\AHTTP/1.\d 200})
        ensure
          socket.close
        end
      end

      # Two at a time, so that the second waits for a server with one thread.
      def serve_a_rush(rounds)
        rounds.times { |round| fetch("/coffee", "/tea/#{30 + round}") }
        fetch("/tea/400")
      end

      def measured
        # It has answered, but may not have noted that yet.
        E2E.wait_until("Puma to stand still") { Dir["/proc/#{pid}/task/*/stat"].all? { |file| File.read(file).include?(") S ") } }
        go
        E2E.wait_until("the truth") { stdout.match?(/^\{.*\}\n/) }
        Truth.new(truth["requests"])
      end
    end

    # It has served a request, which is not in the truth.
    def start_kiosk(threads: 1, through: [], env: {})
      skip "puma and ruby-sinatra are not installed" unless File.exist?("/usr/bin/puma") && Dir["/usr/share/rubygems-integration/all/gems/sinatra-*"].any?
      command = ruby.command("/usr/bin/puma", "-q", "-e", "production", "-b", "tcp://127.0.0.1:0", "-t", "#{threads}:#{threads}", workload("kiosk.ru"))
      start(*through, *command, as: Server, env: env).tap { |server| server.fetch("/tea/1", counted: false) }
    end

    def assert_latency(truth, shown, what) = assert_in_delta(truth, shown, [0.0005, 0.03 * truth].max, what)
    def assert_queue(truth, shown, what) = assert_in_delta(truth, shown, [0.001, 0.05 * truth].max, what)
  end
end
