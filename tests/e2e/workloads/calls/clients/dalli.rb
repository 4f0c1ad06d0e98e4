require_relative "../client"
require "dalli"

class DalliCalls < Client
  def exercise
    sent("SET") { @cache.set("large", "x" * 500_000) }
    sent("GET") { @cache.get("large") }
    8.times { |number| sent("GET") { @cache.get("key:#{number}") } }
    sent("TOUCH") { @cache.touch("large", 600) }
    sent("DELETE") { @cache.delete("missing") }
    sent(nil) { @cache.get_multi("large", "a", "b") }
  end

  # Memcached cannot be slow, so the server is mock.rb's relay.
  def wait = timed { |seconds| @cache.get("delay=#{seconds}") || File.read("relay_s") }

  def confide
    @cache.set("#{SECRET}-key", "#{SECRET}-value")
    check @cache.get("#{SECRET}-key")
    check @cache.get_multi("#{SECRET}-key", "#{SECRET}-other")
  end

  private

  def connect
    @cache = Dalli::Client.new(server[:peer], socket_timeout: 60, compress: false)
    @cache.version
  end
end
