require_relative "../sql_client"
require "sequel"

# Sequel's own log is the truth.
class SequelCalls < SqlClient
  Log = Struct.new(:server) do
    def info(line) = Ledger.add_statement(server, line[/\A\(\S+\) (.*)/m, 1])
    def error(line) = Ledger.add_statement(server, line[/: (SELECT .*)/m, 1])
  end

  def exercise
    (1..6).each { |id| @items.first(id: id) }
    @items.count
    3.times { @by_id.call(id: 1) }
    failing(Sequel::DatabaseError) { @items.get(:missing) }
    writing { write }
  end

  def wait = timed { |seconds| time_in @database[slow_sql(seconds)].all.map(&:values) }

  def confide
    writing { @items.insert(name: "#{SECRET}-inserted") }
    check @items.where(name: :$name).call(:select, name: "#{SECRET}-inserted")
    confide_in_text("items", Sequel::DatabaseError)
  end

  private

  def value(sql) = @database[sql].all.first.values.last

  def write
    @database.transaction do
      id = @items.insert(name: "new")
      @database.transaction(savepoint: true) { @items.where(id: id).update(name: "renamed") }
      @items.where(id: id).delete
    end
  end

  def connect
    @database = Sequel.connect(loggers: [Log.new(server)], keep_reference: false, user: server[:username],
                               **server.slice(:adapter, :database, :host, :port, :socket))
    @database.run("PRAGMA journal_mode = WAL") if sqlite?
    @database.create_table?(:items) do
      primary_key :id
      String :name
    end
    @items = @database[:items]
    @items.insert(name: "first")
    @by_id = @items.where(id: :$id).prepare(:select, :by_id)
  end
end
