require_relative "../sql_client"
require "logger"
require "active_record"

# Rails' own notifications are the truth.
class ActiveRecordCalls < SqlClient
  FROZEN = "SELECT name FROM authors WHERE id = 1".freeze
  LARGE = "SELECT id FROM posts WHERE title <> '#{"x" * 400_000}'".freeze
  SERVERS = {}
  MODELS = {}

  ActiveSupport::Notifications.subscribe("sql.active_record") do |*, payload|
    server = SERVERS.fetch(payload[:connection].adapter_name.downcase[0, 6])
    Ledger.add_statement(server, (payload[:sql] unless payload[:name] == "SCHEMA")) unless payload[:cached]
  end

  def exercise
    read
    connection.unprepared_statement { read_unprepared }
    writing { write }
  end

  def wait
    timed { |seconds| time_in connection.select_rows(slow_sql(seconds)) }
    return unless server[:dependency] == "postgres"

    timed { |seconds| time_in connection.exec_query(slow_sql("$1"), "Prepared", [bind(seconds)], prepare: true).rows }
  end

  def confide
    writing { @author.create!(name: "#{SECRET}-inserted") }
    check @author.find_by(name: "#{SECRET}-inserted").name
    check @author.where("name LIKE ?", "#{SECRET}%").annotate("#{SECRET}-annotation").first.name
    connection.unprepared_statement { @post.where(author_id: [SECRET_NUMBER, 2], title: "#{SECRET}-inlined").load }
    confide_in_text("authors", ActiveRecord::StatementInvalid)
  end

  # What a healthy action does.
  def show(id) = @post.find(id).then { |post| [post.title, post.author.name, (post.comments.count if id.odd?)] }

  private

  def connection = @author.connection
  def value(sql) = connection.select_rows(sql).first.last
  def bind(number) = ActiveRecord::Relation::QueryAttribute.new("number", number, ActiveRecord::Type::Float.new)

  def read
    (1..7).each { |id| @post.find(id) }
    5.times { @author.find(1) } # in a request, the query cache answers four
    20.times { connection.execute(FROZEN) }
    @post.where(id: 1..3).preload(:author, :comments).load
    @comment.count
    connection.select_rows(LARGE)
    @comment.pluck(:body)
    failing(ActiveRecord::StatementInvalid) { connection.select_rows("SELECT missing FROM posts") }
  end

  def read_unprepared
    (8..12).each { |id| @post.where(id: id).first }
  end

  def write
    author = @author.create!(name: "new")
    @author.transaction do
      author.update!(name: "renamed")
      @author.transaction(requires_new: true) { @post.create!(author: author, title: "kept") }
      @author.transaction(requires_new: true) { @post.create!(author: author, title: "undone") && raise(ActiveRecord::Rollback) }
    end
    @author.transaction { author.update!(name: "undone") && raise(ActiveRecord::Rollback) }
    @post.find_by(author_id: author.id).delete
  end

  def connect
    SERVERS[server[:adapter][0, 6]] = server
    @author, @post, @comment = MODELS[server] ||= define_models.tap { |models| seed(*models) }
  end

  def define_models
    space = Object.const_set("On#{server[:adapter].capitalize}", Module.new)
    base = space.const_set(:Record, Class.new(ActiveRecord::Base) { self.abstract_class = true })
    base.establish_connection(pool: 10, timeout: 60_000, prepared_statements: server[:adapter] != "trilogy", strict: false,
                              **server.slice(:adapter, :database, :host, :port, :socket, :username))
    author, post, comment = %i[Author Post Comment].map { |name| space.const_set(name, Class.new(base)) }
    post.belongs_to :author
    post.has_many :comments
    [author, post, comment]
  end

  def seed(author, post, comment)
    database = author.connection
    database.execute("PRAGMA journal_mode = WAL", "SCHEMA") if sqlite?
    database.create_table(:authors) { |table| table.text :name }
    database.create_table(:posts) { |table| table.bigint(:author_id) && table.text(:title) }
    database.create_table(:comments) { |table| table.bigint(:post_id, index: true) && table.text(:body) }
    author.insert_all([{ name: "first" }])
    post.insert_all(Array.new(20) { |number| { author_id: 1, title: "Post #{number}" } })
    comment.insert_all(Array.new(400) { |number| { post_id: 1 + (number % 20), body: "x" * 2000 } })
  end
end
