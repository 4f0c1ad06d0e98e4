# frozen_string_literal: true

require "openssl"
require_relative "../helper"
require_relative "../workloads/lib/visitor"

module E2E
  # Runs workloads/site on Debian's gems or today's, and records it at rbperf's default rate and cost limit.
  module Site
    include Requests
    include Stacks

    ON_BOTH = { on: ["debian", *RUBIES], only: DEBIAN_OR_TODAY }.freeze
    ON_TODAY = { on: RUBIES, only: TODAY }.freeze
    # Unicorn's kgio crashes on Ruby 4.0.
    WITH_UNICORN = { on: %w[debian 3.4], only: ->(ruby) { DEBIAN_OR_TODAY.call(ruby) && !ruby.since?("4.0") } }.freeze
    # The right name for each path, in rails.ru and in the plain application.
    PAGES = %w[ping work nap garbage].to_h { |action| ["/#{action}", "PagesController##{action}"] }.freeze
    PLAIN = { "/users/7" => "GET /users/*", "/health" => "GET /health" }.freeze

    def puma(rackup, *flags, threads: 3)
      gem_command("puma", "-b", "tcp://#{new_address}", "-b", "unix://#{path("puma.sock")}", "-t", "#{threads}:#{threads}", *flags,
                  workload("site/#{rackup}"))
    end

    def unicorn(rackup)
      File.write(path("unicorn.rb"), "worker_processes 2\npreload_app true\n")
      gem_command("unicorn", "-E", "none", "-l", new_address, "-c", path("unicorn.rb"), workload("site/#{rackup}"))
    end

    def site_env(**env) = { "RAILS_ENV" => "production", "RACK_ENV" => "production", **gems_env, **env.transform_keys(&:to_s) }
    def start_server(command, workers: 1, **env) = start(*command, env: site_env(**env)).tap { wait_until_up(_1, workers) }

    def wait_until_up(server, workers = 1)
      ready = workers > 1 ? /booted in|worker=\d+ ready|has worker/ : /Use Ctrl-C/
      E2E.wait_until("the server to boot") { (server.stdout + server.stderr).scan(ready).size >= workers || !server.running? }
      assert_predicate server, :running?
    end

    def connect(over = :tcp)
      case over
      when :tcp then tcp_socket(@port)
      when :unix then UNIXSocket.new(path("puma.sock"))
      when :tls then tls_socket
      end
    end

    # Each client asks for each page so many times. Returns the statuses, once the server has left the last request.
    def visit(pages, times, clients: 2, over: :tcp, keep_alive: true)
      total = witnessed_requests.size + (clients * times * pages.size)
      visitors = Array.new(clients) do |client|
        Thread.new { Visitor.new(keep_alive: keep_alive) { connect(over) }.visit(pages.to_a.rotate(client) * times) }
      end
      visitors.each { |visitor| visitor.join(120) or flunk "gave up waiting for a response" }
      visitors.flat_map(&:value).tap { wait_for_requests(total) }
    end

    def wait_for_requests(count) = E2E.wait_until("the end of #{count} requests") { File.foreach(path("requests.jsonl")).count >= count }

    # YJIT compiles a method at its 30th call. Where that is just outside the server's frame, rbperf takes it for the request's.
    def warm_up(pages, clients: 2, **manner) = visit(pages, today? ? (200 / clients / pages.size) + 1 : 1, clients: clients, **manner)

    # This and the next return the recorder.
    def record_visits(server, pages, times, flags: [], env: {}, **manner)
      warm_up(pages, **manner)
      record_while(server, *flags, env: env) { visit(pages, times, **manner) }
    end

    def record_while(server, *flags, env: {})
      forget_requests
      forget_witnessed
      start_recording("-p", server.pid, *Processes::DEFAULTS, *flags, env: env).tap do |recorder|
        yield
        wait_for_rest(*witnessed_requests.map { |request| request["pid"] }.uniq)
        assert_success recorder.stop
      end
    end

    # rbperf sees the end of the last request only at its thread's next event, which can come well after the response.
    def wait_for_rest(*pids)
      E2E.wait_until("the server to rest") { Dir["/proc/{#{pids.join(",")}}/task/*/status"].none? { |status| runnable?(status) } }
    end

    private

    def runnable?(status)
      File.read(status).match?(/^State:\tR/)
    rescue Errno::ENOENT, Errno::ESRCH
      false
    end

    # Nagle's algorithm would hold back the request that follows a TLS handshake, after the client has read its clock.
    def tcp_socket(port) = TCPSocket.new("127.0.0.1", port).tap { |socket| socket.setsockopt(:TCP, :NODELAY, true) }

    def tls_socket
      socket = OpenSSL::SSL::SSLSocket.new(tcp_socket(@tls_port)).tap { _1.sync_close = true }
      start = E2E.now
      socket.connect.tap { handshakes << (E2E.now - start) }
    end

    def new_address = "127.0.0.1:#{@port = free_port}"
  end
end
