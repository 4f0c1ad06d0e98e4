require "socket"

# An HTTP client that reads the clock just before it sends. It tells RequestWitness that time, and the request's right name.
class Visitor
  # The block opens a connection.
  def initialize(keep_alive:, &connect)
    @keep_alive, @connect = keep_alive, connect
  end

  # `pages` has the name for each path. Returns the statuses.
  def visit(pages)
    pages.map { |path, name| get(path, name) }
  ensure
    hang_up
  end

  private

  def get(path, name)
    @socket ||= @connect.call
    head = "GET #{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: #{@keep_alive ? "keep-alive" : "close"}\r\nX-Endpoint: #{name}"
    @socket.write("#{head}\r\nX-Sent: #{Process.clock_gettime(Process::CLOCK_MONOTONIC)}\r\n\r\n")
    response = @socket.gets("\r\n\r\n") or raise "no response to #{path}"
    read_body(response)
    hang_up if !@keep_alive || response.match?(/^connection: close/i)
    Integer(response.split[1])
  end

  def read_body(response)
    case response
    when /^content-length: (\d+)/i then @socket.read(Integer(Regexp.last_match(1)))
    when /^transfer-encoding: chunked/i then @socket.gets("0\r\n\r\n")
    else @socket.read
    end
  end

  def hang_up
    @socket&.close
    @socket = nil
  end
end
