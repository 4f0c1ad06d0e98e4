# frozen_string_literal: true

require_relative "reporting"
require_relative "request_builder"

# Made-up servers, recorded for ten seconds. Times are in milliseconds.
module Serving
  include Reporting

  Step = E2E::RequestBuilder::Step
  MS = E2E::RequestBuilder::MS
  # A thread's name, its loop, and its frame for one request.
  Server = Struct.new(:thread, :loop, :request, :kind)
  PUMA = Server.new("puma srv tp %03d", "block in Puma::ThreadPool#spawn_thread@/gems/puma.rb:1", E2E::RequestBuilder::SERVER, "[request]")
  UNICORN = Server.new("main", "Unicorn::HttpServer#worker_loop@/gems/unicorn.rb:1", "Unicorn::HttpServer#process_client@/gems/unicorn.rb:2", "[request]")
  SOLID_QUEUE = Server.new("worker-%d", "block in Pool#create_worker@/gems/pool.rb:1", "SolidQueue::ClaimedExecution#perform@/gems/solid.rb:2", "[job]")
  ACTION = "Shop#buy@/app/shop.rb:3"

  def step(ms, state, *stack, holders: []) = Step.new(ms, state, [ACTION, *stack], holders)

  # Each request is its steps, or a Hash with `steps` and RequestBuilder's options. They are spread over the first `span`,
  # and go in turn to the first `used` workers. The block is given the PprofBuilder.
  def serve(requests, server: PUMA, workers: 4, used: workers, span: 10_000, comments: [], types: E2E::RequestBuilder::TYPES, **defaults)
    all = requests.each_with_index.map do |request, index|
      { at: span * index / requests.size, queue: 0, frame: server.kind, **worker(server, index % used), **defaults,
        **(request.is_a?(Hash) ? request : { steps: request }), number: index + 1 }
    end
    E2E::RequestBuilder.write(path("server.pb.gz"), comments: comments, types: types) do |profile|
      all.group_by { _1[:endpoint] }.each_value { |own| add_requests(profile, server, own) }
      workers.times { |index| add_idle_time(profile.builder, server, worker(server, index), all) }
      yield profile.builder if block_given?
    end
  end

  def kinds(file) = summary_of(file)["findings"].map { _1["kind"] }

  private

  def worker(server, index) = server.thread == "main" ? { thread: "main", pid: 10 + index } : { thread: format(server.thread, index), pid: 10 }
  def length_of(request) = request[:steps].sum(&:ms)

  def add_requests(profile, server, requests)
    slowest = requests.max_by(10) { length_of(_1) }
    ordinary = requests.sample(10, random: Random.new(1))
    requests.each do |request|
      kept_as = { [true, true] => "both", [true, false] => "slowest", [false, true] => "ordinary" }[[slowest, ordinary].map { _1.include?(request) }]
      steps = request[:steps].map { Step.new(_1.ms, _1.state, [server.loop, server.request, *_1.stack], _1.holders) }
      profile.request(steps, id: kept_as && request[:number], kept_as: kept_as, **request.except(:steps, :number))
    end
  end

  def add_idle_time(builder, server, worker, requests)
    busy = requests.select { _1.slice(:thread, :pid) == worker }.sum { length_of(_1) }
    spend builder, (10_000 - busy) / 1000r, server.loop, "Thread::Queue#pop@<cfunc>:0", state: "wait", **worker if busy < 10_000
  end
end
