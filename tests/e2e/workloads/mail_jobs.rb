# Sends mail through Action Mailer's jobs, inline and each under a witness. Usage: ruby mail_jobs.rb [SECONDS]
# Right result: the witness's endpoint on every sample in a job under Object#steady, and the address nowhere.
require_relative "lib/mailers"

ActiveJob::Base.queue_adapter = :inline

# Its arguments are not those of a mailer.
class ReminderJob < ActionMailer::MailDeliveryJob
  queue_as :default
  def perform(to, *); UserMailer.welcome(to).deliver_now; end
end

sends = [
  ["UserMailer#welcome", -> { UserMailer.welcome(SECRET).deliver_later }],
  ["UserMailer#goodbye", -> { UserMailer.with(to: SECRET).goodbye.deliver_later! }],
  ["Billing::InvoiceMailer#overdue", -> { Billing::InvoiceMailer.overdue(SECRET).deliver_later }],
  ["UserMailer#welcome", -> { ActionMailer::MailDeliveryJob.perform_now("UserMailer", "welcome", "deliver_now", args: [SECRET]) }],
  ["ReminderJob", -> { ReminderJob.perform_later(SECRET, "Alice", "Smith") }],
  ["ReminderJob", -> { ReminderJob.perform_later(SECRET, "welcome", "deliver_now") }]
]
if ActionMailer.const_defined?(:DeliveryJob) # until Rails 7.0
  ActiveSupport::Deprecation.silenced = true
  class OldMailer < UserMailer; self.delivery_job = ActionMailer::DeliveryJob; end
  sends << ["OldMailer#welcome", -> { OldMailer.welcome(SECRET).deliver_later }]
  sends << ["OldMailer#goodbye", -> { OldMailer.with(to: SECRET).goodbye.deliver_later }]
end
round = -> { sends.each { |name, send| Witness.endpoint(name, &send) } }

def steady
  deadline = Workload.now + Workload.seconds
  yield while Workload.now < deadline
end

round.call
Workload.ready
3.times { round.call } # in which rbperf learns each class of job
steady { round.call }
Workload.report(endpoints: sends.map(&:first).uniq)
