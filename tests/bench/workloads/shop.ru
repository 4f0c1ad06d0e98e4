# The shop, with stackprof at hand in its workers.
ENV["STACKPROF_HZ"] = "99"
require_relative "stackprof_switch"
shop, = Rack::Builder.parse_file("#{ENV.fetch("SHOP")}/config.ru")

run shop
