require_relative "ledger"

# One library's use of one server. A subclass has up to three actions:
#   exercise  makes every kind of call, and has each put in the ledger
#   wait      makes a slow call, and has the server say how long it took
#   confide   sends secrets, each of which begins with SECRET, and raises unless the server got them
class Client
  SECRET = "zq81x"
  SECRET_NUMBER = 7_391_046_285

  # The environment's CLIENTS has a server for each, with the name of a file in clients/. Each thread needs a set of its own.
  def self.sets(count)
    servers = JSON.parse(ENV.fetch("CLIENTS"), symbolize_names: true)
    servers.each { |server| require_relative "clients/#{server[:library]}" }
    sets = Array.new(count) { servers.map { |server| const_get("#{server[:library].split("_").map(&:capitalize).join}Calls").new(server) } }
    RubyVM::YJIT.enable if RUBY_VERSION >= "3.4"
    sets
  end

  attr_reader :server

  def initialize(server)
    @server = server
    connect
  end

  private

  # The block, which is on one line, makes so many calls.
  def sent(operation, calls = 1, &block)
    Ledger.add(server, block.source_location, operation, calls: calls)
    yield
  end

  # The block, which is on one line, is given a delay. It makes one call, and returns the server's own time for that.
  def timed(&block)
    Thread.pass # or its turn with the GVL could end between SQLite's two rows
    start = Workload.now
    server_s = Float(yield(Workload.about(0.14).round(4)))
    Ledger.add(server, block.source_location, nil, calls: 0, server_s: server_s, client_s: Workload.now - start)
  end

  def check(answer) = answer.to_s.include?(SECRET) || raise("the server did not get the secret: #{answer.inspect}")

  def failing(error)
    yield
  rescue error
    nil
  else
    raise "expected #{error}"
  end
end
