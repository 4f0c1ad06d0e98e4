# Calls of Importer#run that work and sleep, with a pause after each. Usage: ruby calls.rb CALLS
# Right result, with --endpoint-frame 'Importer#run': the count and times in requests.jsonl.
require_relative "../lib/request_witness"

class Importer
  def run
    RequestWitness.as("Importer#run") do
      RequestWitness.nap(Workload.about(0.002))
      Workload.burn(Workload.about(0.001))
      RequestWitness.nap(Workload.about(0.002))
    end
  end
end

RequestWitness.watch(Importer, :run)
Workload.ready
Integer(ARGV[0]).times do
  Importer.new.run
  sleep 0.001
end
