# Puma with two threads and six clients, which are in a child process with a mock service. Usage: ruby overloaded_server.rb [ROUNDS]
# Right result: requests wait for a free thread, and about as many threads as there are clients would do. Every /quote
# waits 80 ms for the service in Rates.quote, and one /search in eleven waits 400 ms in Index.fetch.
require_relative "lib/workload"
begin
  %w[puma puma/server].each { |name| require name }
rescue LoadError
  Workload.cannot_run("needs Puma")
end
require "net/http"

SERVICE = TCPServer.new("127.0.0.1", 0)
SERVICE_PORT = SERVICE.addr[1]
ROUNDS = Integer(ARGV[0] || 2)

module Rates
  def self.quote
    Net::HTTP.start("127.0.0.1", SERVICE_PORT, nil) { |http| http.get("/80") }
  end
end

module Index
  def self.fetch(ms)
    Net::HTTP.start("127.0.0.1", SERVICE_PORT, nil) { |http| http.get("/#{ms}") }
  end
end

def serve
  loop do
    Thread.new(SERVICE.accept) do |peer|
      sleep peer.gets("\r\n\r\n")[/\d+/].to_i / 1000.0
      peer.write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
      peer.close
    end
  end
end

def visit(port)
  pages = Queue.new
  (["/quote", *["/search?5"] * 5] * 2 * ROUNDS).each_with_index do |page, index|
    pages << page
    pages << "/search?400" if index % 12 == 11
  end
  pages.close
  Array.new(6) do
    Thread.new do
      while (page = pages.pop)
        Net::HTTP.start("127.0.0.1", port, nil) { |http| http.get(page, "Connection" => "close").value }
      end
    end
  end.each(&:join)
end

app = lambda do |env|
  env["PATH_INFO"] == "/quote" ? Rates.quote : Index.fetch(Integer(env["QUERY_STRING"]))
  [200, {}, ["ok"]]
end
puma = Puma::Server.new(app, Puma::Const::VERSION.to_i < 6 ? Puma::Events.null : nil, min_threads: 2, max_threads: 2)
port = puma.add_tcp_listener("127.0.0.1", 0).addr[1]
start, starter = IO.pipe
clients = fork do
  starter.close
  Thread.new { serve }
  visit(port) if start.gets
end
puma.run
Workload.ready
sleep 0.3
starter.puts
abort "a request failed" unless Process.wait2(clients).last.success?
Workload.report(slow_searches: ROUNDS)
