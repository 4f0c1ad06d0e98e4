# A Rails application with no routes yet, for Debian's gems and today's. TRACER names a file in blog/tracers.
require_relative "apps"
require "logger"
require "rails"
require "action_controller/railtie"
require_relative "../blog/tracers/#{ENV.fetch("TRACER", "none")}"

class Site < Rails::Application
  config.root = Dir.pwd
  config.eager_load = true
  config.cache_classes = true
  config.secret_key_base = "0" * 64
  config.logger = Logger.new(nil)
  config.cache_store = :null_store
end
