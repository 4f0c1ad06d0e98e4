require_relative "../client"

# A database's own gem, with no ActiveRecord or Sequel above it. Only SQLite's statements have an operation.
class DriverCalls < Client
  def exercise
    operation = "SELECT" if server[:dependency] == "sqlite"
    8.times { |number| sent(operation) { @database.query("SELECT #{number}").to_a } }
    sent(operation) { @database.query("SELECT '#{"x" * 400_000}'").to_a }
  end

  private

  def connect
    require server[:gem]
    options = server.slice(:host, :port, :socket, :username, :database)
    case server[:gem]
    when "sqlite3" then @database = SQLite3::Database.new(server[:database])
    when "pg" then @database = PG.connect(user: server[:username], dbname: server[:database], **options.slice(:host, :port))
    when "mysql2" then @database = Mysql2::Client.new(options)
    when "trilogy" then @database = Trilogy.new(options)
    end
  end
end
