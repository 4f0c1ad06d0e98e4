# A thread for each client makes slow calls. Usage: CLIENTS=JSON ruby delays.rb ROUNDS [hog]
# Right result: each line's time is the ledger's server_s, within 5%. A thread that hogs the GVL adds only to its client_s.
require_relative "client"

Thread.abort_on_exception = true
connected, go = Queue.new, Queue.new
threads = Client.sets(1).first.map do |client|
  Thread.new do
    connected << client.wait # connecting takes time that no server reports
    go.pop
    Integer(ARGV[0]).times { client.wait }
  end
end
threads.each { connected.pop }
Ledger.clear
Workload.ready
hog = Thread.new { loop { Workload.burn(1) } } if ARGV[1]
go.close
threads.each(&:join)
hog&.kill
Workload.report(calls: Ledger.to_a)
