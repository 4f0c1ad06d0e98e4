# A library's API on Sinatra, ActiveRecord and SQLite, with one client in a child process. Usage: ruby lending_server.rb [ROUNDS]
# Right result: /books has an N+1 in Shelf.titles, and /stats has a slow query in Shelf.namesakes. /books/:id makes three
# quick queries and /export reads in batches, which is healthy.
require_relative "lib/workload"
begin
  %w[logger active_record sqlite3 sinatra/base puma puma/server].each { |name| require name }
rescue LoadError
  Workload.cannot_run("needs ActiveRecord, SQLite, Sinatra and Puma")
end
require "net/http"

ROUNDS = Integer(ARGV[0] || 5)
BOOKS = 500

class Author < ActiveRecord::Base; end
class Loan < ActiveRecord::Base; end

class Book < ActiveRecord::Base
  belongs_to :author
  has_many :loans
end

module Shelf
  def self.titles
    Book.all.map { |book| "#{book.title} by #{book.author.name}" }
  end

  def self.namesakes
    Loan.joins("JOIN loans others ON others.reader < loans.reader").where("loans.id <= 500").count
  end

  def self.readers
    readers = []
    Loan.find_each(batch_size: 100) { |loan| readers << loan.reader }
    readers
  end
end

class Api < Sinatra::Base
  get("/books") { Shelf.titles.join("\n") }
  get("/books/:id") { Book.find(params[:id]).then { |book| "#{book.author.name}: #{book.loans.count}" } }
  get("/stats") { Shelf.namesakes.to_s }
  get("/export") { Shelf.readers.join("\n") }
end

def seed
  ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: ":memory:")
  ActiveRecord::Base.connection_pool.lock_thread = true # each connection would have a database of its own
  ["authors (id INTEGER PRIMARY KEY, name TEXT)", "books (id INTEGER PRIMARY KEY, title TEXT, author_id INTEGER)",
   "loans (id INTEGER PRIMARY KEY, reader TEXT, book_id INTEGER)"].each { |table| ActiveRecord::Base.connection.execute("CREATE TABLE #{table}") }
  Author.insert_all((1..BOOKS).map { |id| { name: "Author #{id}" } })
  Book.insert_all((1..BOOKS).map { |id| { title: "Book #{id}", author_id: id } })
  Loan.insert_all((1..4000).map { |id| { reader: "Reader #{id}", book_id: id % BOOKS } })
  %i[titles namesakes readers].each { |query| Shelf.public_send(query) }
end

def visit(port)
  (["/books", "/stats", "/export", *(1..10).map { |id| "/books/#{id}" }] * ROUNDS).each do |page|
    Net::HTTP.start("127.0.0.1", port, nil) { |http| http.get(page, "Connection" => "close").value }
  end
end

puma = Puma::Server.new(Api, Puma::Const::VERSION.to_i < 6 ? Puma::Events.null : nil, min_threads: 2, max_threads: 2)
port = puma.add_tcp_listener("127.0.0.1", 0).addr[1]
start, starter = IO.pipe
client = fork do
  starter.close
  visit(port) if start.gets
end
seed
puma.run
Workload.ready
sleep 1 # for the probes on SQLite
starter.puts
abort "a request failed" unless Process.wait2(client).last.success?
Workload.report(books: BOOKS)
