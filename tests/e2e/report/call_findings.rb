# frozen_string_literal: true

require_relative "calling"
require_relative "serving"

# Made-up requests and scripts that call dependencies. Times are in milliseconds.
module CallFindings
  include Serving

  %i[COUNTS FLAGS CRM LOG WAIT QUERY GET FETCH].each { const_set(_1, Calling.const_get(_1)) }
  SQLITE = { dependency: "sqlite", operation: "SELECT journals" }.freeze
  MAIN = "<main>@/app/import.rb:30"
  EACH = "Array#each@<cfunc>:0"
  JOB = { root: ["Sidekiq::Processor#process@/gems/sidekiq/processor.rb:2"], thread: "processor", endpoint: "Backfill" }.freeze

  # Some of a request's or a script's time, and the calls that it makes meanwhile.
  Part = Struct.new(:steps, :calls)

  def work(ms, state = "running", *stack) = Part.new([step(ms, state, *stack)], [])

  # `ms` is the time of all the calls by state. `after` is likewise what the client takes besides.
  def calls(trips, stack, labels, after: {}, **ms)
    steps = [*ms.map { |state, own| step(own, state.to_s, *stack, WAIT) }, *after.map { |state, own| step(own, state.to_s, *stack[0..-2]) }]
    Part.new(steps, [E2E::RequestBuilder::Calls.new([ACTION, *stack], trips, ms, labels)])
  end

  def request(*parts, **options) = { steps: parts.flat_map(&:steps), calls: parts.flat_map(&:calls), **options }

  def served(requests, server: PUMA, **options, &block)
    placed = requests.map do |own|
      own.merge(calls: own[:calls].map { |calls| calls.dup.tap { _1.stack = [server.loop, server.request, *calls.stack] } })
    end
    serve(placed, server: server, types: Calling::TYPES, **options, &block)
  end

  def always(*parts, **options, &block) = served([request(*parts)] * 50, **options, &block)

  # One thread with no requests, for as long as its parts take.
  def script(*parts, root: [MAIN], thread: "main", comments: [], **own)
    steps = parts.flat_map(&:steps)
    build("script.pb.gz", types: Calling::TYPES, seconds: steps.sum(&:ms) / 1000r, comments: ["#rbperf.format=1", *comments]) do |builder|
      steps.each { spend builder, _1.ms / 1000r, *root, *_1.stack.drop(1), state: _1.state, thread: thread, **own }
      parts.flat_map(&:calls).each do |calls|
        labels = { pid: 10, thread_name: thread, **calls.labels, **(own.empty? ? {} : { **own, repeats: calls.trips }) }
        builder.add(*root, *calls.stack.drop(1), calls: calls.trips, **labels)
        calls.ms.each { |state, ms| builder.add(*root, *calls.stack.drop(1), call_time: ms * MS, state: state.to_s, **labels) }
      end
    end
  end

  # Rails on a server that rbperf does not know: samples have an endpoint, and calls have none. Each action has its parts.
  def on_webrick(actions)
    root = ["WEBrick::HTTPServer#run@/gems/webrick/httpserver.rb:1", "ActionDispatch::Routing::RouteSet#call@/gems/actionpack/route_set.rb:1"]
    build("webrick.pb.gz", types: Calling::TYPES, comments: ["#rbperf.format=1"]) do |builder|
      spend builder, 0.1, root.first, state: "running", thread: "webrick"
      actions.each do |endpoint, parts|
        parts.flat_map(&:steps).each { spend builder, _1.ms / 1000r, *root, *_1.stack.drop(1), state: _1.state, thread: "webrick", endpoint: endpoint }
        parts.flat_map(&:calls).each do |calls|
          builder.add(*root, *calls.stack.drop(1), calls: calls.trips, call_time: calls.ms[:io] * MS, state: "io", pid: 10, thread_name: "webrick", **calls.labels)
        end
      end
    end
  end

  def victims(finding) = finding["victims"].map { _1["endpoint"] }
  def finding(file) = summary_of(file)["findings"].tap { assert_equal 1, _1.size, _1 }.first
  def finding_of(kind, file) = summary_of(file)["findings"].find { _1["kind"] == kind } || flunk("no #{kind}")
  def culprit(finding) = finding["culprits"].first.values_at("name", "line", "call")
  def told(finding, role) = finding["details"].select { _1["role"] == role }.map { _1["text"] }
end
