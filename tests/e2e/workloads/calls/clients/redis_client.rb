require_relative "../client"
require "redis_client"

class RedisClientCalls < Client
  def exercise
    sent("SET") { @redis.call("SET", "large", "x" * 500_000) }
    sent("GET") { @redis.call(:get, "large") }
    10.times { |number| sent("GET") { @redis.call("get", "key:#{number}") } }
    sent("MGET") { @redis.call_v(%w[MGET a b c]) }
    sent("BLPOP") { @redis.blocking_call(60, "BLPOP", "empty", 0.001) }
    failing(RedisClient::CommandError) { sent("LLEN") { @redis.call("LLEN", "large") } }
    sent("PIPELINE", 7) { @redis.pipelined { |pipeline| 7.times { pipeline.call("INCR", "count") } } }
    sent(nil, 4) { @redis.multi { |transaction| 2.times { transaction.call("INCR", "count") } } }
  end

  def wait = timed { |seconds| slept { @redis.call("DEBUG", "SLEEP", seconds) } }

  def confide
    @redis.call("SET", "#{SECRET}-key", "#{SECRET}-value")
    check @redis.call("GET", "#{SECRET}-key")
    check(@redis.pipelined { |pipeline| pipeline.call("GET", "#{SECRET}-key") })
    failing(RedisClient::CommandError) { @redis.call("GET #{SECRET}-key") }
    failing(RedisClient::CommandError) { @redis.call("#{SECRET}:key", "GET") }
  end

  private

  def slept
    @redis.call("CONFIG", "RESETSTAT")
    yield
    Float(@redis.call("INFO", "commandstats")[/^cmdstat_debug:.*?usec=(\d+)/, 1]) / 1e6
  end

  def connect
    @redis = RedisClient.new(timeout: 60, **(server[:socket] ? { path: server[:socket] } : server.slice(:host, :port)))
    @redis.call("PING")
  end
end
