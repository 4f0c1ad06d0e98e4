# Loads ActiveRecord's clients and forks, as a preloading server does. Usage: CLIENTS=JSON ruby worker.rb ROUNDS
# Right result: exactly the counts of the ledger, which are the worker's.
require_relative "client"

clients = Client.sets(1).first
Ledger.clear
Workload.ready
worker = fork do
  sleep 1 # SQLite's statements are missed until a new process has its probe
  Integer(ARGV[0]).times { clients.each(&:exercise) }
  Workload.report(calls: Ledger.to_a)
end
exit Process.wait2(worker).last.success?
