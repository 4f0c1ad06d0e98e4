# The application of apps.rb that APP names, or with APP=map all of them under Rack::URLMap. TOLL=1 adds slow middleware.
# Right result: the counts and times in requests.jsonl, and the witness's endpoint on every sample.
require_relative "apps"

RequestWitness.watch_servers
use RequestWitness::Middleware
use Toll if ENV["TOLL"]

if ENV.fetch("APP") == "map"
  require "rack"
  run Rack::URLMap.new(Apps.by_mount_point)
else
  run Apps.public_send(ENV.fetch("APP"))
end
