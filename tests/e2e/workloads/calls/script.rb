# Threads that each do an action of every client. Usage: CLIENTS=JSON ruby script.rb ACTION ROUNDS THREADS
# Right result: exactly the counts of the ledger.
require_relative "client"

action, rounds, threads = ARGV[0], Integer(ARGV[1]), Integer(ARGV[2])
sets = Client.sets(threads)
Ledger.clear if Workload::GATED
Workload.ready
work = ->(clients) { rounds.times { clients.each(&action.to_sym) } }
others = sets.drop(1).map { |clients| Thread.new(clients, &work) }
work.call(sets.first)
others.each(&:join)
Workload.report(calls: Ledger.to_a)
