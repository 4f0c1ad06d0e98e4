# Mailers of the real Action Mailer, which spend time in each part of a job.
require_relative "witness"
require "logger"
require "active_support"
require "active_job"
require "action_mailer"

SECRET = "alice@example.com".freeze

class SlowDelivery
  def initialize(*); end
  def settings; {}; end
  def deliver!(_mail); Workload.burn(Workload.about(0.004)); sleep 0.005; end
end

ActiveJob::Base.logger = ActionMailer::Base.logger = Logger.new(nil)
ActionMailer::Base.add_delivery_method(:slow, SlowDelivery)
ActionMailer::Base.delivery_method = :slow

class AuditedDeliveryJob < ActionMailer::MailDeliveryJob
  before_perform { Workload.burn(0.004) }
end

class ApplicationMailer < ActionMailer::Base
  self.delivery_job = ActionMailer::MailDeliveryJob

  def letter(to)
    mail(to: to, from: "shop@example.com", subject: to) { |format| format.text { render inline: "<%= Workload.burn(0.004) %>" } }
  end
end

class UserMailer < ApplicationMailer
  def welcome(to); letter(to); end
  def goodbye; letter(params[:to]); end
end

module Billing
  class InvoiceMailer < ApplicationMailer
    self.delivery_job = AuditedDeliveryJob
    def overdue(to); letter(to); end
  end
end
