# Stand-ins for Action Mailer's jobs, which need no gem, while the heap is collected and compacted.
# Usage: ruby mail_shapes.rb [SECONDS]
# Right result: every sample under Case.NAME has that case's endpoint, or none.
require_relative "lib/workload"

module ActiveJob
  module Execution
    module ClassMethods
      def perform_now(*arguments); new(*arguments).perform_now; end
    end

    def perform_now
      work
      @arguments, @serialized_arguments = @serialized_arguments.dup, nil if @serialized_arguments
      work
    end
  end

  class Base
    include Execution
    extend Execution::ClassMethods

    def self.queued(*arguments); new.tap { |job| job.instance_variable_set(:@serialized_arguments, arguments) }; end
    def initialize(*arguments); @job_id, @arguments = "1", arguments; end

    def work
      Array.new(1000) { "garbage" * 10 }
      Workload.burn(0.001)
      sleep 0.001
    end
  end
end

module AbstractController
  class Base
    def process(_action); yield; end
  end
end

module ActionMailer
  class MailDeliveryJob < ActiveJob::Base; end
  class DeliveryJob < ActiveJob::Base; end
end
class OwnJob < ActionMailer::MailDeliveryJob; end
class PlainJob < ActiveJob::Base; end

# Past eight orders of its instance variables, Ruby keeps those of a class's objects in a table.
class UntidyJob < ActionMailer::MailDeliveryJob
  def initialize(*)
    instance_variable_set("@first_#{rand(12)}", true)
    super
  end
end

module Case
  LONG = "Mailer#{"x" * 100}".freeze
  MAIL = ["UserMailer", "welcome", "deliver_now", "alice@example.com"].freeze
  ENDPOINTS = {
    inline: "UserMailer#welcome", queued: "Shop::OrderMailer#shipped", by_class: "UserMailer#welcome", old: "UserMailer#welcome",
    own: "UserMailer#welcome", untidy: "UserMailer#welcome", long: "#{LONG[0, 64]}...#welcome", in_mailer: "UserMailer#welcome",
    other_arguments: "OwnJob", address: "OwnJob", no_arguments: "OwnJob", no_mail_job: "PlainJob"
  }.freeze

  class << self
    def inline; ActionMailer::MailDeliveryJob.new(*MAIL).perform_now; end
    def queued; ActionMailer::MailDeliveryJob.queued("Shop::OrderMailer", "shipped", "deliver_now!", {}).perform_now; end
    def by_class; ActionMailer::MailDeliveryJob.perform_now(*MAIL); end
    def old; ActionMailer::DeliveryJob.queued(*MAIL).perform_now; end
    def own; OwnJob.queued(*MAIL).perform_now; end
    def untidy; UntidyJob.queued(*MAIL).perform_now; end
    def long; OwnJob.new(LONG, "welcome", "deliver_now").perform_now; end
    def in_mailer; AbstractController::Base.new.process(:first) { inline_again }; end
    def inline_again; OwnJob.new(*MAIL).perform_now; end
    def other_arguments; OwnJob.new("Alice", "Smith", "deliver_no").perform_now; end
    def address; OwnJob.new("alice@example.com", "welcome", "deliver_now").perform_now; end
    def no_arguments; OwnJob.new.perform_now; end
    def no_mail_job; PlainJob.new(*MAIL).perform_now; end
  end
end

100.times { UntidyJob.new }
Workload.ready
deadline = Workload.now + Workload.seconds
while Workload.now < deadline
  10.times { Case::ENDPOINTS.each_key { |name| Case.public_send(name) } }
  GC.respond_to?(:compact) ? GC.compact : GC.start
end
Workload.report(endpoints: Case::ENDPOINTS)
