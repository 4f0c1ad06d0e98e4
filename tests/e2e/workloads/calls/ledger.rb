require_relative "../lib/workload"

# The truth about a workload's calls: how many each line made, and how long the servers say that they took.
module Ledger
  Key = Struct.new(:dependency, :peer, :endpoint, :place, :operation)
  Entry = Struct.new(:calls, :server_s, :client_s)
  WORKLOAD = __dir__

  @entries = Hash.new { |entries, key| entries[key] = Entry.new(0, 0, 0) }
  @lock = Mutex.new

  class << self
    def clear = @lock.synchronize { @entries.clear }
    def to_a = @lock.synchronize { @entries.map { |key, entry| { **key.to_h, **entry.to_h } } }

    # `place` is a file and a line. An operation of nil stands for any.
    def add(server, place, operation, calls: 1, server_s: 0, client_s: 0)
      key = Key.new(server[:dependency], server[:peer], Thread.current[:endpoint], "#{File.basename(place[0])}:#{place[1]}", operation)
      @lock.synchronize do
        entry = @entries[key]
        entry.calls += calls
        entry.server_s += server_s
        entry.client_s += client_s
      end
    end

    # For a library's own notification of a statement. Its line is the innermost of the workload's that led to that.
    def add_statement(server, sql)
      line = caller_locations(2).find { |location| location.path.start_with?(WORKLOAD) }
      add(server, [line.path, line.lineno], sql && operation_of(sql))
      Thread.pass if sql&.start_with?("WITH RECURSIVE") # SQLite's slow statement would not otherwise lose the GVL
    end

    private

    # Only for the plain statements that the workloads cause.
    def operation_of(sql)
      verb = sql[/\A(SELECT|INSERT|UPDATE|DELETE|BEGIN|COMMIT|ROLLBACK|SAVEPOINT|RELEASE)\b/i]&.upcase or return
      [verb, sql[/\b(?:FROM|INTO|UPDATE) ["`]?(\w+)/, 1]].compact.join(" ")
    end
  end
end
