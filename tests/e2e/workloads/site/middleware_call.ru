# Rails, where a middleware calls a slow service on SERVICE_PORT before the action starts.
# Right result: requests spend most of their time, to 5 points of what was measured, waiting in TokenCheck#verify. That wait
# is within 10% of the witness's "verify", is busy time and never idle, and comes first in the summary.
require_relative "rails"
require "net/http"

class TokenCheck
  def initialize(app) = @app = app

  def verify
    Net::HTTP.start("127.0.0.1", Integer(ENV.fetch("SERVICE_PORT")), nil) { |http| http.get("/token") }
  end

  def call(env)
    Witness.measure("verify") { verify }
    @app.call(env)
  end
end

class HomeController < ActionController::Base
  def index = render(plain: 20_000.times.sum { |number| number.to_s.size })
end

Site.config.middleware.use TokenCheck
Site.routes.append { root to: "home#index" }
Site.initialize!

RequestWitness.watch_servers
use RequestWitness::Middleware
run Site
