# A small order desk for `make demo`: one thread computes, one allocates, two share a lock.
# Usage: ruby demo.rb [SECONDS]

class Catalog
  WORDS = %w[teapot kettle saucer strainer tumbler decanter].freeze

  def search(query)
    WORDS.min_by { |word| edit_distance(word, query) }
  end

  private

  def edit_distance(from, to, i = 0, j = 0)
    return from.size - i + to.size - j if i == from.size || j == to.size
    return edit_distance(from, to, i + 1, j + 1) if from.getbyte(i) == to.getbyte(j)

    1 + [edit_distance(from, to, i + 1, j), edit_distance(from, to, i, j + 1)].min
  end
end

class Report
  def export
    Array.new(20_000) { |n| format("order-%06d,%d", n, n % 97) }.join("\n")
  end
end

class Payments
  LOCK = Mutex.new

  def charge
    LOCK.synchronize { call_bank }
  end

  private

  def call_bank
    sleep 0.02
  end
end

def clock
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

stop = clock + Float(ARGV[0] || 3)
jobs = {
  "search" => -> { Catalog.new.search("tea cosy") },
  "export" => -> { Report.new.export },
  "checkout-1" => -> { Payments.new.charge },
  "checkout-2" => -> { Payments.new.charge }
}
threads = jobs.map do |name, job|
  Thread.new do
    Thread.current.name = name
    job.call while clock < stop
  end
end
threads.each(&:join)
