# frozen_string_literal: true

require_relative "../helper"
require_relative "tmux"
require "socket"

class LiveCallsTest < E2E::Test
  include E2E::Tmux

  APP = <<~RUBY
    require "net/http"
    crm = Net::HTTP.new("127.0.0.1", Integer(ENV.fetch("CRM")), nil)
    run lambda { |_env|
      crm.get("/slow")
      3.times { crm.head("/quick") }
      [200, {}, []]
    }
  RUBY
  DELAY = 0.05
  ROW = /^ *([\d.]+) +([\d.]+) +([\d.]+) +([\d.]+) ([mu])s  http (GET|HEAD) 127\.0\.0\.1 +.*config\.ru:(\d+)/

  test "top shows each endpoint's time by dependency, and the costliest calls by line", on: :debian do
    skip "puma is not installed" unless File.exist?("/usr/bin/puma")
    with_crm do |port|
      File.write(path("config.ru"), APP)
      puma = start(*ruby.command("/usr/bin/puma", "-t", "1:1", "-b", "tcp://127.0.0.1:0", path("config.ru")), env: { "CRM" => port.to_s })
      served = Integer(E2E.wait_until("Puma to listen") { puma.stdout[%r{Listening on http://127.0.0.1:(\d+)}, 1] })
      start_in_tmux(rbperf_path, "top", "-p", puma.pid, "--overhead", 100, columns: 120)
      see(/ 1 process, last /, /1-4 view/)
      press "w"
      8.times { TCPSocket.open("127.0.0.1", served) { |socket| socket.tap { _1.write("GET /shop HTTP/1.0\r\n\r\n") }.read } }
      see(/ 6 Calls/, /queue +http  endpoint/, %r{\d%  GET /shop$})
      press "6"
      slow, quick = see(/\[6 Calls\]/, /time\*/) { |text| text.scan(ROW).map { _1[2] } == %w[1 3] }.scan(ROW)

      assert_equal [%w[GET 4], %w[HEAD 5]], [slow, quick].map { _1.last(2) }
      assert_equal "m", slow[4]
      assert_operator Float(slow[3]), :>=, DELAY * 1000
      press ">"
      see(/per sec\*/) { |text| text.scan(ROW).map { _1[5] } == %w[HEAD GET] }
    end
  end

  private

  def with_crm
    server = TCPServer.new("127.0.0.1", 0)
    thread = Thread.new do
      loop do
        socket = server.accept
        sleep DELAY if socket.gets("\r\n\r\n").to_s.include?("/slow")
        socket.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        socket.close
      end
    end
    yield server.addr[1]
  ensure
    thread&.kill&.join
    server&.close
  end
end
