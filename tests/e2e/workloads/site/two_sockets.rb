# Puma, and a child that asks it for /tcp over TCP and for /unix over a unix socket. It loads little, for an emulated machine.
# Usage: ruby --disable-gems two_sockets.rb REQUESTS
# Right result: the printed counts.
$LOAD_PATH.concat(Dir["/usr/lib/*-linux-gnu/rubygems-integration/*/{gems/{puma,nio4r}-*/lib,extensions/*/*/{puma,nio4r}-*}"])
require_relative "../lib/request_witness"
require_relative "../lib/visitor"

# All that Puma and nio4r ask of RubyGems, which is slow to load.
module Gem
  def self.win_platform? = false
end

%w[puma puma/events puma/server].each { |name| require name }

RequestWitness.watch_servers
puma = Puma::Server.new(RequestWitness::Middleware.new(->(_env) { [200, {}, ["ok"]] }))
port = puma.add_tcp_listener("127.0.0.1", 0).addr[1]
puma.add_unix_listener("puma.sock")
connections = { "/tcp" => -> { TCPSocket.new("127.0.0.1", port) }, "/unix" => -> { UNIXSocket.new("puma.sock") } }
gate, opener = IO.pipe
client = fork do
  opener.close
  gate.read(1) or exit!
  connections.each do |path, connect|
    [true, false].each { |keep_alive| Visitor.new(keep_alive: keep_alive, &connect).visit([[path, "GET #{path}"]] * (Integer(ARGV[0]) / 2)) }
  end
  exit!(true)
end
puma.run

Workload.ready
opener.puts
abort "a request failed" unless Process.wait2(client).last.success?
puma.stop(true)
Workload.report(counts: File.foreach("requests.jsonl").map { |line| JSON.parse(line)["name"] }.tally)
