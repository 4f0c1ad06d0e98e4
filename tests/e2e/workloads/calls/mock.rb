# A server that echoes what it is asked. To "delay=SECONDS" it answers late, with the time that it took by its own clock.
# Usage: ruby mock.rb http|lines|relay PORT|PATH [CERTIFICATE KEY | MEMCACHED'S PORT|PATH]
# It prints the method of each HTTP request. The relay, which cannot change an answer, writes its time to the file relay_s.
require "openssl"
require "socket"
require_relative "../lib/workload"

def delay(text)
  seconds = text[/delay=(\d\.\d+)/, 1] or return
  start = Workload.now
  sleep Float(seconds)
  (Workload.now - start).to_s
end

def http(stream)
  stream = OpenSSL::SSL::SSLSocket.new(stream, TLS).accept if TLS
  while (head = stream.gets("\r\n\r\n"))
    $stdout.syswrite("#{head[/\w+/]}\n")
    request = head + stream.read(head[/^content-length: (\d+)/i, 1].to_i)
    next if head.include?("/hang")

    body = delay(head) || request
    stream.write("HTTP/1.1 200 OK\r\nContent-Length: #{body.bytesize}\r\n\r\n#{body unless head.start_with?("HEAD")}")
  end
end

def lines(stream) = stream.each_line { |line| stream.write("#{delay(line) || line.chomp}\n") }

def relay(stream)
  memcached = ARGV[2].start_with?("/") ? UNIXSocket.new(ARGV[2]) : TCPSocket.new("127.0.0.1", ARGV[2])
  times = File.open("relay_s", "w") # beforehand, as opening it can take milliseconds
  loop do
    request = stream.readpartial(65_536)
    start = Workload.now
    delay(request)
    answer = memcached.write(request) && memcached.readpartial(65_536)
    times.pwrite(format("%.6f", Workload.now - start), 0)
    stream.write(answer)
  end
end

kind, address, certificate, key = ARGV
TLS = key && OpenSSL::SSL::SSLContext.new.add_certificate(OpenSSL::X509::Certificate.new(File.read(certificate)), OpenSSL::PKey.read(File.read(key)))
server = address.start_with?("/") ? UNIXServer.new(address) : TCPServer.new("127.0.0.1", address)
warn "listening"
loop do
  Thread.new(server.accept) do |connection|
    connection.setsockopt(:TCP, :NODELAY, true) if connection.is_a?(TCPSocket)
    send(kind, connection)
  rescue IOError, SystemCallError, OpenSSL::SSL::SSLError
    nil # the client has gone
  ensure
    connection.close
  end
end
