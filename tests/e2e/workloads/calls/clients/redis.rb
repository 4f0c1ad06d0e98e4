require_relative "../client"
require "redis"

# The redis gem: 4.8 has a client of its own, and later ones use redis-client.
class RedisCalls < Client
  def exercise
    sent("SET") { @redis.set("large", "x" * 500_000) }
    sent("GET") { @redis.get("large") }
    10.times { |number| sent("GET") { @redis.get("key:#{number}") } }
    sent("MGET") { @redis.mget("a", "b", "c") }
    failing(Redis::CommandError) { sent("LLEN") { @redis.llen("large") } }
    sent("PIPELINE", 7) { @redis.pipelined { |pipeline| 7.times { pipeline.incr("count") } } }
    sent(nil, 4) { @redis.multi { |transaction| 2.times { transaction.incr("count") } } }
  end

  def wait = timed { |seconds| slept { @redis.debug("sleep", seconds) } }

  def confide
    @redis.set("#{SECRET}-key", "#{SECRET}-value")
    check @redis.get("#{SECRET}-key")
    check(@redis.pipelined { |pipeline| pipeline.get("#{SECRET}-key") })
    check(@redis.multi { |transaction| transaction.get("#{SECRET}-key") })
    check @redis.eval("return '#{SECRET}-script'")
  end

  private

  def slept
    @redis.config(:resetstat)
    yield
    Float(@redis.info("commandstats").dig("debug", "usec")) / 1e6
  end

  def connect
    @redis = Redis.new(timeout: 60, **(server[:socket] ? { path: server[:socket] } : server.slice(:host, :port)))
    @redis.ping
  end
end
