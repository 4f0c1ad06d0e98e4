# Jobs on the runner or adapter that JOBS names: so many rounds of some that work and sleep, and then so many that take 50 us
# and never block. Each is told when it was enqueued. TRACER names a file in blog/tracers.
# Usage: ROUNDS=N BRIEF=N JOBS=async|inline|solid_queue|good_job ruby jobs.rb, or JOBS=sidekiq sidekiq -r jobs.rb
# Right result: the counts and times in requests.jsonl, and the witness's endpoint on every sample.
require_relative "../lib/request_witness"
require_relative "../blog/runners"
require_relative "../blog/app" if %w[solid_queue good_job].include?(ENV.fetch("JOBS")) || ENV["TRACER"]
require_relative "../lib/mailers"

ActiveJob::Base.queue_adapter = ENV.fetch("JOBS").to_sym

module Slow
  def perform(sent)
    RequestWitness.as(self.class.name, sent) do
      Workload.burn(Workload.about(0.002))
      RequestWitness.nap(Workload.about(0.005))
    end
  end
end

module Brief
  def perform(sent)
    RequestWitness.as(self.class.name, sent) do
      finish = Workload.now + 50e-6
      nil until Workload.now > finish
    end
  end
end

module Billing
  class ChargeJob < ActiveJob::Base
    include Slow
  end
end

class TouchJob < ActiveJob::Base
  include Brief
end

class NewsMailer < ApplicationMailer
  def weekly(to, sent) = RequestWitness.as("NewsMailer#weekly", sent) { mail(to: to, from: "news@example.com", body: "Hello") }
end

# The delivery's own sleep is one of the witness's.
SlowDelivery.prepend(Module.new { def sleep(seconds) = RequestWitness.nap(seconds) })

SLOW = [-> { Billing::ChargeJob.perform_later(Workload.now) }, -> { NewsMailer.weekly(SECRET, Workload.now).deliver_later(queue: "default") }]
BRIEF = [-> { TouchJob.perform_later(Workload.now) }]

if defined?(Sidekiq)
  require "sidekiq/processor"
  Sidekiq.logger.level = Logger::WARN # a job that logs can block

  class ExportWorker
    include Sidekiq::Worker
    include Slow
  end

  class CountWorker
    include Sidekiq::Worker
    include Brief
  end

  SLOW << -> { ExportWorker.perform_async(Workload.now) }
  BRIEF << -> { CountWorker.perform_async(Workload.now) }
end

def run_jobs(enqueuers, rounds)
  total = RequestWitness.logged + (rounds * enqueuers.size)
  rounds.times { enqueuers.each(&:call) }
  sleep 0.1 until RequestWitness.logged == total
end

# YJIT compiles a method at its 30th call. Where that is just outside a job, rbperf takes it for the job's.
WARM_UP = defined?(RubyVM::YJIT.enable) ? [40, 100] : [2, 2]

RequestWitness.watch_servers
RequestWitness.hold_lines
driver = Runners.start do
  Workload.drive_jobs(warm_up: WARM_UP, measured: ENV.values_at("ROUNDS", "BRIEF").map(&:to_i)) do |slow, brief|
    RequestWitness::LOG.truncate(0)
    run_jobs(SLOW, slow)
    run_jobs(BRIEF, brief)
  end
end
driver.join && sleep unless defined?(Sidekiq)
