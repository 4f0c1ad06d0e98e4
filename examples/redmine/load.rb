# Loads 127.0.0.1:$PORT, and prints each page's latencies. Usage: ruby load.rb SECONDS CLIENTS PAGE,...
# Each client asks for the pages in turn, at least once each, and waits for every answer. Exits 1 if any is not a 200.
require "net/http"

Answer = Struct.new(:page, :path, :ms, :ok)

shown = -1 # issues 35, 36 and so on, so the sixth is the first that the http plant makes slow
PAGES = { "show" => -> { "/issues/#{35 + ((shown += 1) % 3960)}" }, "index" => -> { "/issues?per_page=100" },
          "big" => -> { "/issues/7" }, "home" => -> { "/" } }.freeze

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

# The plugin's clock takes the request's time in the queue from X-Sent.
def get(page)
  path = PAGES.fetch(page).call
  Net::HTTP.start("127.0.0.1", Integer(ENV.fetch("PORT")), nil, read_timeout: 180, max_retries: 0) do |http|
    sent = now
    code = http.get(path, "Connection" => "close", "X-Sent" => sent.to_s).code
    Answer.new(page, path, 1000 * (now - sent), code == "200")
  end
end

def browse(pages, deadline)
  answers = []
  answers << get(pages[answers.size % pages.size]) while answers.size < pages.size || now < deadline
  answers
end

seconds, clients, pages = Float(ARGV[0], exception: false), ARGV[1].to_i, ARGV[2].to_s.split(",")
unless (0..600).cover?(seconds) && (1..64).cover?(clients) && pages.any? && (pages - PAGES.keys).empty?
  abort "usage: load SECONDS(0-600) CLIENTS(1-64) PAGE,...  (pages: #{PAGES.keys.join(", ")})"
end

deadline = now + seconds
answers = Array.new(clients) { |client| Thread.new { browse(pages.rotate(client), deadline) } }.flat_map(&:value)

puts "page    count  total_s   p50_ms   p90_ms   p99_ms   max_ms errors  slowest"
answers.group_by(&:page).sort.each do |page, list|
  ms = list.map(&:ms).sort
  p50, p90, p99 = [0.5, 0.9, 0.99].map { |share| ms[(ms.size * share).ceil - 1] }
  printf "%-6s %6d %8.2f %8.0f %8.0f %8.0f %8.0f %6d  %s\n", page, ms.size, ms.sum / 1000, p50, p90, p99, ms.last,
         list.count { |answer| !answer.ok }, list.max_by(&:ms).path
end
exit answers.all?(&:ok)
