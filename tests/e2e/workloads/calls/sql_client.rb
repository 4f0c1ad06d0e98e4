require_relative "client"

# What the clients of databases share. A subclass has `value(sql)`, which returns the last column of the first row.
class SqlClient < Client
  # SQLite waits for its own lock with the GVL held, so two writers would stall the process.
  SQLITE_WRITER = Mutex.new
  # Each returns how long it took. SQLite reads its clock once for each row, so it returns its start and its end.
  SLOW = {
    "postgres" => "SELECT extract(epoch FROM clock_timestamp() - statement_timestamp()) FROM pg_sleep(%<seconds>s)",
    "mysql" => "SELECT SLEEP(%<seconds>s), TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) * 1e-6",
    "sqlite" => "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) SELECT 86400 * julianday('now', (0 * i) || ' days') " \
                "FROM n WHERE i = 0 OR i > %<seconds>s * 4e6 LIMIT 2"
  }.freeze
  LITERALS = ["'#{SECRET}-plain'", "'it''s #{SECRET}-quote'", "'x FROM #{SECRET}_table'", "'/* ' , '#{SECRET}-between', '#{SECRET} */'",
              "'#{SECRET}-é\n#{SECRET}-line'", "'#{"#{SECRET}-long " * 2000}'", "#{SECRET_NUMBER}, -#{SECRET_NUMBER}.5e1, '#{SECRET}'",
              "/* #{SECRET}-comment ' */ '#{SECRET}'", "-- #{SECRET}-comment '\n'#{SECRET}'", "x'#{SECRET_NUMBER}', '#{SECRET}'"].freeze
  OWN_LITERALS = {
    "postgres" => ["$$#{SECRET}-dollars$$", "$a$ $$ #{SECRET}-tag $a$", "E'\\' #{SECRET}-escape'", "'\\', '#{SECRET}-backslash'",
                   "/* /* */ #{SECRET}-nested */ '#{SECRET}'"],
    "mysql" => ["\"#{SECRET}-double\"", "'\\' #{SECRET}-escape'", "# #{SECRET}-comment\n'#{SECRET}'", "0x#{SECRET_NUMBER}, '#{SECRET}'"],
    "sqlite" => ["'\\', '#{SECRET}-backslash'", "\"#{SECRET}-double\""]
  }.freeze

  private

  def sqlite? = server[:dependency] == "sqlite"
  def writing(&block) = sqlite? ? SQLITE_WRITER.synchronize(&block) : yield
  def slow_sql(seconds) = format(SLOW.fetch(server[:dependency]), seconds: seconds)
  def time_in(rows) = rows.map { |row| Float(row.last) }.reverse.reduce(:-)

  def confide_in_text(table, error)
    (LITERALS + OWN_LITERALS.fetch(server[:dependency])).each { |literal| check value("SELECT #{literal} FROM #{table}") }
    check value("/* SELECT 1 FROM #{SECRET}_first */ SELECT '#{SECRET}' FROM #{table} /* #{SECRET}-last */")
    failing(error) { value("SELECT id FROM #{table} WHERE name = '#{SECRET}-unclosed") }
    failing(error) { value("#{SECRET} is no statement") }
  end
end
