# Rails, with a page for each way to spend time or to end. MOUNT=1 mounts the applications of apps.rb, and TOLL=1 adds slow
# middleware. SIGALRM compacts the heap.
# Right result: the counts and times in requests.jsonl, and the witness's endpoint on every sample.
require_relative "rails"

class PagesController < ActionController::Base
  def ping = head(:ok)
  def work = render(plain: Workload.burn(Workload.about(0.003)))
  def nap = render(plain: RequestWitness.nap(Workload.about(0.008)))
  def garbage = render(plain: Array.new(10_000) { |number| number.to_s }.size)
  def crash = raise("as planned")

  def enumerate
    naps = Enumerator.new { |out| 3.times { out << RequestWitness.nap(0.002) } }
    render plain: Array.new(3) { naps.next }.size
  end

  def stream
    headers["Last-Modified"] = Time.now.httpdate # or Rack::ETag would read the whole body first
    self.response_body = Enumerator.new { |out| 3.times { out << "slept #{RequestWitness.nap(0.002)} s\n" } }
  end

  def hold
    warn "holding"
    sleep 0.01 until File.exist?("release")
    head :ok
  end
end

Site.config.middleware.use Toll if ENV["TOLL"]
Site.routes.append do
  %w[ping work nap garbage crash enumerate stream hold].each { |action| get action, to: "pages##{action}" }
  get "people/:id", to: "pages#work"
  Apps.by_mount_point.each { |at, app| mount app, at: at, as: at.delete("/") } if ENV["MOUNT"]
end
Site.initialize!

trap("ALRM") do
  GC.verify_compaction_references(toward: :empty, (RUBY_VERSION < "3.2" ? :double_heap : :expand_heap) => true) # moves all that can move
  warn "compacted"
end

RequestWitness.watch_servers
use RequestWitness::Middleware
run Site
