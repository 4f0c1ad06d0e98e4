# Eight threads share two of ActiveRecord's connections. Usage: pool_wait.rb [SECONDS] [POOL_SIZE]
# Right result: the first finding is that the pool is exhausted. The threads spend "share" of their time (+-5 points), and
# "wait_s" in all (+-10%), waiting in App#handle. The connections are held by App#charge_card. With a pool of 8 there is no wait.
require_relative "lib/workload"
begin
  %w[logger active_record sqlite3].each { |name| require name }
rescue LoadError
  Workload.cannot_run("needs ActiveRecord and sqlite3")
end

SIZE = Integer(ARGV[1] || 2)
ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: ":memory:", pool: SIZE, checkout_timeout: 3600)
POOL = ActiveRecord::Base.connection_pool
TIMES = []

class App
  def charge_card
    sleep 0.05
  end

  def handle
    asked = Workload.now
    POOL.with_connection do |connection|
      got = Workload.now
      connection.select_value("SELECT 1")
      charge_card
      TIMES << [asked, got, Workload.now]
    end
  end
end

Array.new(SIZE) { POOL.checkout }.each { |connection| connection.select_value("SELECT 1"); POOL.checkin(connection) }
Workload.ready
stop = Workload.now + Workload.seconds
Array.new(8) do |i|
  Thread.new do
    Thread.current.name = "request #{i}"
    while Workload.now < stop
      App.new.handle
      sleep 0.001 # lets a waiting thread take the connection
    end
  end
end.each(&:join)
wait = TIMES.sum { |asked, got, _| got - asked }
most = TIMES.map { |at, _, _| TIMES.count { |asked, got, _| asked <= at && at < got } }.max
Workload.report(wait_s: wait, share: wait / TIMES.sum { |asked, _, done| done - asked }, most_waiters: most)
