# Burns CPU under one stack of many kinds of frame, and prints Ruby's own view of that stack.
# Usage: ruby witness.rb [SECONDS]
require_relative "lib/workload"

module Store
  module Pricing
    def price(items)
      items.each_pair do |_name, count|
        count.step(1) do
          self.class.discount
        end
      end
    end
  end

  class Till
    include Pricing

    def self.discount
      raise ArgumentError
    rescue ArgumentError
      catch(:done) { Store.witness }
    end
  end

  def self.witness
    Workload.report(callers: Workload.callers, cpu_s: Workload.burn(Workload.seconds),
                    jemalloc: File.read("/proc/self/maps").include?("libjemalloc"))
  end
end

Workload.ready
Store::Till.new.price(tea: 1)
