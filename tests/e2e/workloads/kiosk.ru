# A Sinatra application on Puma that counts and times its own requests, around the frame that is one request.
# A line on its standard input makes it print them. A client sends the time of its monotonic clock as X-Sent.
#
# Right result: for each route, the same count; p50 and p99 within 0.5 ms or 3%; the mean queue time within 1 ms or 5%.
require "sinatra/base"
require_relative "lib/workload"

class Kiosk < Sinatra::Base
  REQUESTS = []

  get("/tea/:ms") { sleep(Integer(params[:ms]) / 1000.0).to_s }
  get("/coffee") { Workload.burn(0.02).to_s }
  get("/stuck") { stay { sleep } }
  get("/jammed") { stay { sleep } }
  get("/spinning") { stay { loop { Workload.burn(0.001) } } }

  def stay
    $stderr.write "serving #{Workload.tid} GET #{request.path}\n"
    yield
  end

  module Clock
    def handle_request(*arguments)
      env = arguments.find { |argument| argument.is_a?(Puma::Client) }.env
      began = Workload.now
      super.tap do
        ended = Workload.now
        sent = env["HTTP_X_SENT"] or next
        REQUESTS << { endpoint: env["sinatra.route"], seconds: ended - began, queue_s: began - Float(sent) }
      end
    end
  end
end

Puma::Server.prepend(Kiosk::Clock)
# A collection just beside a request counts into it (docs/stacks.md), and with so few requests it would be the p99.
GC.start
GC.disable
$stdout.sync = true
Thread.new { Workload.report(requests: Kiosk::REQUESTS) if $stdin.gets }
run Kiosk
