# A script that runs one short ActiveJob and spends the rest of its time waiting. Usage: ruby one_job_hides_waits.rb [SECONDS]
# Right result: the printed wait (+-10%) is busy time, also under `--focus poll`, and the first screen names Supplier#poll.
require_relative "lib/workload"
require "logger"
begin
  require "active_job"
rescue LoadError
  Workload.cannot_run("needs ActiveJob")
end

ActiveJob::Base.logger = Logger.new(nil)
class NoticeJob < ActiveJob::Base; def perform; Workload.burn(0.1); end; end
class Supplier; def poll; sleep 0.05; end; end

Workload.ready
NoticeJob.perform_now
start = Workload.now
Supplier.new.poll while Workload.now < start + Workload.seconds
Workload.report(waited_s: Workload.now - start)
