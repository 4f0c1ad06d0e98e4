# The blog's jobs, each under a witness, on the runner that JOBS names.
# Usage: ROUNDS=N JOBS=solid_queue|good_job ruby jobs.rb, or ROUNDS=N JOBS=sidekiq sidekiq -r jobs.rb
# Right result: the witness's endpoint on every sample in a job, and the times that it measured.
require_relative "app"
require_relative "runners"

class RankJob < ActiveJob::Base
  def perform = Work.rank
end

class ImportJob < ActiveJob::Base
  include ActiveJob::Continuable

  def perform = %i[fetch store].each { |name| step(name) { Workload.burn(Workload.about(0.03)) } }
end

class DigestMailer < ActionMailer::Base
  def weekly(to) = mail(to: to, from: "blog@example.com", body: Work.rank.to_s)
end

ENQUEUERS = [-> { RankJob.perform_later }, -> { ImportJob.perform_later },
             -> { DigestMailer.weekly("kim@example.com").deliver_later }]

ActiveJob::Base.prepend(Module.new do
  def perform_now
    Witness.endpoint(is_a?(ActionMailer::MailDeliveryJob) ? @serialized_arguments.first(2).join("#") : self.class.name) { super }
  end
end)

if defined?(Sidekiq)
  class PlainJob
    include Sidekiq::Job

    def perform = Work.rank
  end

  class BatchJob
    include Sidekiq::IterableJob

    def build_enumerator(cursor:) = array_enumerator([1, 2, 3], cursor: cursor)
    def each_iteration(_item) = Workload.burn(Workload.about(0.02))
  end

  ENQUEUERS.push(-> { PlainJob.perform_async }, -> { BatchJob.perform_async })
  Sidekiq::Processor.prepend(Module.new do
    def execute_job(job, _arguments) = job.is_a?(Sidekiq::ActiveJob::Wrapper) ? super : Witness.endpoint(job.class.name) { super }
  end)
end

def run_jobs(rounds)
  File.write(Witness::LOG, "")
  rounds.times { ENQUEUERS.each(&:call) }
  sleep 0.1 until File.foreach(Witness::LOG).grep_v(/"rank"/).size == rounds * ENQUEUERS.size
end

Runners.start { Workload.drive_jobs(warm_up: 2, measured: Integer(ENV.fetch("ROUNDS"))) { |rounds| run_jobs(rounds) } }
