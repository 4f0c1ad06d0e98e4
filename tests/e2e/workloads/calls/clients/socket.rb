require_relative "../client"
require "socket"

# A client that rbperf does not know, of mock.rb's lines.
class SocketCalls < Client
  def exercise
    9.times { sent(nil) { @socket.write("hello\n") && @socket.gets } }
    sent(nil) { @socket.write("in ") && @socket.write("two parts\n") && @socket.gets }
  end

  def wait = timed { |seconds| @socket.write("delay=#{seconds}\n") && @socket.gets }
  def confide = check(@socket.write("#{SECRET}-line\n") && @socket.gets)

  # Each wait comes straight after the use of a socket.
  def wait_elsewhere
    wait
    IO.popen(%w[sleep 0.1], &:read)
    wait
    system("sleep", "0.1")
  end

  private

  def connect
    @socket = server[:socket] ? UNIXSocket.new(server[:socket]) : TCPSocket.new(server[:host], server[:port])
    @socket.setsockopt(:TCP, :NODELAY, true) unless server[:socket]
  end
end
