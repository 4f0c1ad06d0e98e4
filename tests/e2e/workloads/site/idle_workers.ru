# Sinatra, for Unicorn's workers under a trickle of requests. One route calls a slow service on SERVICE_PORT.
# Right result: each route is an endpoint. The workers' busy time is within 20% of that of their requests, and their wait for a
# connection is idle time and no finding. GET /users/:id has most of the time, waiting in Api#profile.
require_relative "../lib/request_witness"
require "net/http"
require "sinatra/base"

class Api < Sinatra::Base
  set :environment, :production

  def profile(id)
    Net::HTTP.start("127.0.0.1", Integer(ENV.fetch("SERVICE_PORT")), nil) { |http| http.get("/profiles/#{id}").body }
  end

  get("/fast") { "ok" }
  get("/users/:id") { Witness.measure("profile") { profile(params[:id].to_i) } }
  get("/report") { JSON.generate(Array.new(2000) { |id| { id: id, name: id.to_s } }) }
end

RequestWitness.watch_servers
use RequestWitness::Middleware
run Api
