# Small applications in Sinatra, Grape and plain Rack, for Debian's gems and today's. Each loads its framework when asked for.
require_relative "../lib/request_witness"

# Middleware that takes its time, before and after the application.
class Toll
  def initialize(app) = @app = app

  def call(env)
    collect
    @app.call(env).tap { collect }
  end

  def collect
    Workload.burn(Workload.about(0.001))
    RequestWitness.nap(Workload.about(0.002))
  end
end

module Apps
  def self.by_mount_point = { "/admin" => sinatra, "/api" => grape, "/plain" => plain }
  def self.plain = ->(_env) { [200, { "content-type" => "text/plain", "content-length" => "2" }, ["ok"]] }

  def self.sinatra
    require "sinatra/base"
    const_set(:Admin, Class.new(Sinatra::Base)).class_exec do
      set :environment, :production
      get("/") { "home" }
      get("/users/:id") { "user" }
      get("/users/:id/letters/:address") { "letter" }
      get("/files/*") { "file" }
    end
    Admin
  end

  def self.grape
    require "grape"
    const_set(:Api, Class.new(Grape::API)).class_exec do
      format :json
      get(:status) { {} }
      resource(:posts) { route_param(:id) { get { {} } } }
    end
    Api
  end
end
