# Two connection pools, each of which has more threads than connections. Usage: pool_holders.rb SECONDS KIND
# KIND is active_record, active_record_fibers, connection_pool or sequel. Each step of Work notes whether it has a connection.
# Right result: for each pool, "wait_s" (+-5%) is `lock` time with its label. Its blame is divided among the steps as in
# "blame_s" (+-5% of the wait), so a step that has no connection from that pool has none.
require "tmpdir"
require_relative "lib/workload"

Pool = Struct.new(:name, :connections, :has_connection, :waits, :steps) do
  def wait
    asked = Workload.now
    yield.tap { waits << [asked, Workload.now] }
  end

  def truth
    blame = Hash.new(0)
    waits.product(steps) { |(asked, got), (step, from, to)| blame[step] += [[got, to].min - [asked, from].max, 0].max / connections }
    { size: connections, wait_s: waits.sum { |asked, got| got - asked }, blame_s: blame }
  end
end

POOLS = []

def pool(name, size, &has_connection) = Pool.new(name, size, has_connection, [], []).tap { POOLS << _1 }

module Work
  def self.note(step)
    held = POOLS.select { _1.has_connection.call }
    from = Workload.now
    yield
    held.each { _1.steps << [step, from, Workload.now] }
  end

  def self.call_bank = note(__method__) { sleep Workload.about(0.03) }
  def self.call_crm = note(__method__) { sleep Workload.about(0.02) }
  def self.export = note(__method__) { sleep Workload.about(0.04) }
  def self.render = note(__method__) { sleep Workload.about(0.01) }
  def self.think = note(__method__) { sleep Workload.about(0.005) }
end

def needs(*names)
  names.each { require _1 }
rescue LoadError => e
  Workload.cannot_run("needs #{e.path}")
end

# Each of these gives the work of the threads.

# Up to Rails 7.1 a statement keeps its connection until that is released. Later only a lease does.
def active_record(directory)
  needs "logger", "active_record", "sqlite3"
  ActiveSupport::IsolatedExecutionState.isolation_level = :fiber if ARGV[1].end_with?("fibers")
  ActiveRecord::Base.configurations = { "test" => { "shop" => 2, "reports" => 1 }.to_h do |name, size|
    [name, { "adapter" => "sqlite3", "database" => "#{directory}/#{name}", "pool" => size, "checkout_timeout" => 3600 }]
  end }
  order, report = { Order: "shop", Report: "reports" }.map do |name, database|
    model = Object.const_set(name, Class.new(ActiveRecord::Base))
    model.establish_connection(ActiveRecord::Base.configurations.configs_for(env_name: "test", name: database))
    model.connection_pool.with_connection { _1.create_table(model.table_name) && model.count }
    model
  end
  [order, report].each do |model|
    real = model.connection_pool
    witness = pool("ActiveRecord #{real.db_config.name}", real.size) { real.active_connection? }
    real.define_singleton_method(:checkout) { |*args| witness.wait { super(*args) } }
  end
  lease = ->(model) { model.respond_to?(:lease_connection) ? model.lease_connection : model.connection }
  release = ->(model) { model.connection_pool.release_connection }
  [-> { lease.call(order); Work.call_bank; release.call(order) }] * 3 +
    [-> { order.count; Work.call_crm; release.call(order) }] * 2 +
    [-> { lease.call(report); Work.export; Work.render; release.call(report) }] * 3
end

# A connection is held in the block of `with`, and from `checkout` to `checkin`.
def connection_pool(_directory)
  needs "connection_pool"
  made = [[ConnectionPool.new(size: 2, timeout: 3600) { Object.new }, __LINE__],
          [ConnectionPool.new(size: 1, timeout: 3600) { Object.new }, __LINE__]]
  first, second = made.map do |real, line|
    pool("connection_pool pool_holders.rb:#{line}", real.size) { Thread.current[:held].equal?(real) }
  end
  cache, search = made.map(&:first)
  [-> { with(first, cache, cache.method(:with)) { Work.call_bank } }] * 3 +
    [-> { first.wait { cache.checkout }; holding(cache) { Work.call_crm }; cache.checkin }] * 2 +
    [-> { with(second, search, search.method(:with)) { Work.export; Work.render } }] * 3
end

def sequel(_directory)
  needs "sequel"
  shop, reports = [2, 1].map { Sequel.mock(max_connections: _1, pool_timeout: 3600) }
  first, second = [shop, reports].map { |real| pool("Sequel", real.pool.max_size) { Thread.current[:held].equal?(real) } }
  [-> { with(first, shop, shop.method(:transaction)) { shop.synchronize { Work.call_bank } } }] * 3 +
    [-> { with(first, shop, shop.method(:synchronize)) { Work.call_crm } }] * 2 +
    [-> { with(second, reports, reports.method(:synchronize)) { Work.export; Work.render } }] * 3
end

def holding(real)
  Thread.current[:held] = real
  yield
  Thread.current[:held] = nil
end

def with(pool, real, lend, &work)
  asked = Workload.now
  lend.call do
    pool.waits << [asked, Workload.now]
    holding(real, &work)
  end
end

Dir.mktmpdir do |directory|
  works = send(ARGV[1].delete_suffix("_fibers"), directory)
  Workload.ready
  stop = Workload.now + Workload.seconds
  works.map { |work| Thread.new { (work.call; Work.think) while Workload.now < stop } }.each(&:join)
  Workload.report(pools: POOLS.map { { name: _1.name, **_1.truth } })
end
