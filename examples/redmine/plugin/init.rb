require "net/http"
require "redis"
require_relative "clock"
require_relative "acme"

Redmine::Plugin.register(:acme) do
  name "Acme"
  version "1"
end
