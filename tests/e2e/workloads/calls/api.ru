# A Rails API whose actions are those of the clients. /ledger returns the ledger and clears it. For up to four threads.
require_relative "client"
require "logger"
require "rails"
require "action_controller/railtie"

SETS = Queue.new(Client.sets(4))

class Api < Rails::Application
  config.root = Dir.pwd
  config.api_only = true
  config.eager_load = true
  config.cache_classes = true
  config.secret_key_base = "0" * 64
  config.logger = Logger.new(nil)
  config.cache_store = :null_store
  routes.append do
    %w[exercise wait].each { |action| get action, to: "calls##{action}" }
    get "confide/:id", to: "calls#confide"
    get "posts/:id", to: "calls#show"
    get "ledger", to: ->(_) { [200, {}, [JSON.generate(Ledger.to_a.tap { Ledger.clear })]] }
  end
end
Api.initialize!
# What ActiveRecord's railtie does, which would need a database.yml: the query cache, and connections go back after a request.
if defined?(ActiveRecord::Base)
  ActiveRecord::Base.try(:legacy_connection_handling=, false)
  ActiveRecord::QueryCache.install_executor_hooks(Api.executor)
  ActiveRecord::ConnectionAdapters::ConnectionPool.try(:install_executor_hooks, Api.executor)
end

class CallsController < ActionController::API
  def exercise = each_client(&:exercise)
  def wait = each_client(&:wait)
  def confide = each_client(&:confide)
  def show = each_client { |client| client.show(Integer(params[:id])) }

  private

  def each_client(&block)
    clients = SETS.pop
    Thread.current[:endpoint] = "CallsController##{action_name}"
    render json: clients.map(&block).size
  ensure
    Thread.current[:endpoint] = nil
    SETS << clients
  end
end

run Api
