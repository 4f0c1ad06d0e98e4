# frozen_string_literal: true

require_relative "reporting"
require_relative "request_builder"

# Made-up profiles with calls to dependencies, as docs/profile.md says they are stored. Times are in milliseconds.
module Calling
  include Reporting

  Builder = E2E::RequestBuilder
  MS = Builder::MS
  TYPES = Builder::TYPES.merge("kept_calls" => "count", "calls" => "count", "call_time" => "nanoseconds").freeze
  LOG = "ActiveRecord::ConnectionAdapters::AbstractAdapter#log@/gems/activerecord/abstract_adapter.rb:9"
  COUNTS = ["Comments.counts@/app/comments.rb:7", "ActiveRecord::Calculations#count@/gems/activerecord/calculations.rb:4", LOG].freeze
  FLAGS = ["Flags.on?@/app/flags.rb:3", "Redis#get@/gems/redis/redis.rb:5", "Redis::Client#call@/gems/redis/client.rb:8"].freeze
  CRM = ["Crm.customer@/app/crm.rb:17", "Net::HTTP#get@/gems/http.rb:2", "Net::HTTP#transport_request@/gems/http.rb:6"].freeze
  WAIT = "IO#wait_readable@<cfunc>:0"
  QUERY = { dependency: "postgres", peer: "127.0.0.1:5432", operation: "SELECT journals" }.freeze
  GET = { dependency: "redis", peer: "/run/redis.sock", operation: "GET" }.freeze
  FETCH = { dependency: "http", peer: "10.0.3.7:443", operation: "GET crm.test" }.freeze

  def with_calls(name = "calls.pb.gz", comments: [], start: Builder::START)
    build(name, types: TYPES, start: start, comments: ["#rbperf.format=1", *comments]) { yield Builder.new(_1, start) }
  end

  # `ms` is the time by state.
  def call(builder, stack, count, ms, pid: 10, **labels)
    builder.add(*stack, calls: count, pid: pid, **labels) if count.positive?
    ms.each { |state, own| builder.add(*stack, call_time: own * MS, state: state.to_s, pid: pid, **labels) }
  end

  # Like calls of the kept request with this id, which began at the profile's start.
  def kept_call(builder, id, stack, count, ms, at:, endpoint:, **labels)
    builder.add(Builder::SERVER, *stack, kept_calls: count, call_ns: ms * MS, step_ns: at * MS, pid: 10, endpoint: endpoint, request_id: id,
                                         thread_id: "web".sum, thread_name: "web", request_start_ns: Builder::START.to_i * SECOND, **labels)
  end

  # Ten requests to each of two endpoints, and the first of each is kept. One to Issues#index takes 200 ms, and one to
  # Issues#show 100 ms. The last four to Issues#show are in another process.
  def tracker(name = "tracker.pb.gz", **options)
    with_calls(name, **options) do |profile|
      10.times { |index| list_issues(profile, index.zero? ? 1 : nil) }
      10.times { |index| show_issue(profile, index.zero? ? 2 : nil, index < 6 ? 10 : 11) }
      yield profile.builder if block_given?
    end
  end

  def calls_of(*args) = summary_of(*args)["calls"].map { [*_1.values_at("endpoint", "operation", "count"), _1["ns"] / MS] }

  private

  def list_issues(profile, id)
    own = { endpoint: "Issues#index" }
    profile.request([Builder.step(100, "running", "Issues#index@/app/issues.rb:2"), Builder.step(60, "io", *COUNTS, WAIT),
                     Builder.step(30, "gvl_wait", *COUNTS, WAIT), Builder.step(10, "io", *FLAGS, WAIT)], id: id, **own)
    call profile.builder, [Builder::SERVER, *COUNTS], 50, { io: 60, gvl_wait: 20 }, repeats: 50, **QUERY, **own
    call profile.builder, [Builder::SERVER, *FLAGS], 100, { io: 10 }, repeats: 100, **GET, **own
    kept_call profile.builder, id, COUNTS, 50, 80, at: 100, **QUERY, **own if id
    kept_call profile.builder, id, FLAGS, 100, 10, at: 190, **GET, **own if id
  end

  def show_issue(profile, id, pid)
    own = { endpoint: "Issues#show" }
    profile.request([Builder.step(25, "running", "Issues#show@/app/issues.rb:9"), Builder.step(5, "io", *COUNTS, WAIT),
                     Builder.step(60, "io", *CRM, WAIT), Builder.step(10, "io", "Logo.read@/app/logo.rb:2", "IO#read@<cfunc>:0")],
                    id: id, pid: pid, **own)
    call profile.builder, [Builder::SERVER, *COUNTS], 2, { io: 5 }, repeats: 2, pid: pid, **QUERY, **own
    call profile.builder, [Builder::SERVER, *CRM], 1, { io: 60 }, repeats: 1, pid: pid, **FETCH, **own
    kept_call profile.builder, id, COUNTS, 2, 5, at: 25, **QUERY, **own if id
    kept_call profile.builder, id, CRM, 1, 60, at: 30, **FETCH, **own if id
  end
end
