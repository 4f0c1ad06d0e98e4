# Requests that time their own phases, and answer with each method's seconds. A service listens on SERVICE_PORT.
# Right result: `report --request` has those methods in their order, each within 10% or 5 ms. /planted waits for a lock that
# /hold has in Planted#hoard, and /doze for the GVL that /spin has in Planted#spin.
require "net/http"
require_relative "../lib/workload"

class Planted
  PAGES = { "/planted" => %i[parse nap render take_lock fetch], "/hold" => %i[hoard], "/doze" => %i[doze], "/spin" => %i[spin] }.freeze

  def initialize
    @lock = Mutex.new
    @held, @wanted = Array.new(2) { Queue.new }
  end

  def call(env)
    @held.pop if %w[/planted /doze].include?(env["PATH_INFO"]) # until the other request has the lock, or the GVL
    seconds = PAGES.fetch(env["PATH_INFO"]).to_h do |name|
      start = Workload.now
      send(name)
      [name, Workload.now - start]
    end
    [200, {}, [JSON.generate(seconds)]]
  end

  private

  def parse
    stop = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.1
    while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < stop
      number = 5_000
      number -= 1 while number > 0
    end
  end

  def nap = sleep(0.2)

  def render
    stop = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.15
    until Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) > stop
      Array.new(200) { |number| number * number }.sum
      ("a".."z").to_a.join.tr("a-m", "n-z")
    end
  end

  def take_lock
    @wanted << true
    @lock.synchronize { nil }
  end

  def fetch = Net::HTTP.start("127.0.0.1", Integer(ENV.fetch("SERVICE_PORT")), nil) { |http| http.get("/") }

  def hoard
    @lock.synchronize do
      @held << true
      @wanted.pop
      sleep 0.12
    end
  end

  def doze
    sleep 0.03
    @awake = true
  end

  def spin
    @awake = false
    @held << true
    nil until @awake
  end
end

run Planted.new
