# The truth. After each request it logs a line for each thing that it timed: "endpoint what calls seconds longest".
# It times methods with TracePoints, not wrappers, so that it puts no frame above the code that it measures.
module Acme
  module Clock
    LOG = File.open(File.join(ENV.fetch("REDMINE_DIR"), "run/truth.log"), "a").tap { |file| file.sync = true }
    LINK_QUERY = /INNER JOIN "projects".*"issues"."id" = \$1 LIMIT/ # Issue.visible.find_by_id

    Request = Struct.new(:start, :times, :endpoint)

    def self.now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    def self.request = Thread.current[:acme_request]
    def self.add(what, seconds) = request && ((request.times[what] ||= []) << seconds)

    def self.trace(method, &block)
      (@traces ||= []) << TracePoint.new(:call, :return, &block).tap { |trace| trace.enable(target: method) }
    end

    def self.time(methods)
      methods.each do |what, method|
        trace(method) { |point| point.event == :call ? Thread.current[what] = now : add(what, now - Thread.current[what]) }
      end
    end

    def self.start_request = Thread.current[:acme_request] = Request.new(now, {}, "other")

    def self.finish_request
      add(:request, now - request.start)
      LOG.write(request.times.map { |what, all| "#{request.endpoint} #{what} #{all.size} #{all.sum} #{all.max}\n" }.join)
    end

    trace(Puma::Server.instance_method(:handle_request)) { |point| point.event == :call ? start_request : finish_request }
    time(pool_wait: ActiveRecord::ConnectionAdapters::ConnectionPool::Queue.instance_method(:wait_poll))

    ActiveSupport::Notifications.monotonic_subscribe("sql.active_record") do |_, from, to, _, query|
      next if query[:cached]

      add(:sql, to - from)
      add(:link_sql, to - from) if query[:name] == "Issue Load" && LINK_QUERY.match?(query[:sql])
    end

    ActiveSupport::Notifications.monotonic_subscribe("process_action.action_controller") do |_, from, to, _, action|
      sent = action[:headers]["X-Sent"]
      request.endpoint = "#{action[:controller]}##{action[:action]}"
      add(:action, to - from)
      add(:queue, request.start - sent.to_f) if sent
    end
  end
end
