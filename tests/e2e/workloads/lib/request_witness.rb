require_relative "witness"

# Times each request or job around the frame that rbperf takes for one, and adds a line for it to requests.jsonl, which all
# of a server's processes share. Outside that frame it never blocks or gives up the GVL: that would show rbperf the boundary.
module RequestWitness
  LOG = File.open("requests.jsonl", "a")
  LINE = %({"name":"%s","pid":%d,"wall_s":%.7f,"cpu_s":%.7f,"queue_s":%.7f,"asked_s":%.7f,"slept_s":%.7f}\n).freeze
  FRAMES = {
    "Puma::Server" => :handle_request, "Unicorn::HttpServer" => :process_client, "Pitchfork::HttpServer" => :process_client,
    "PhusionPassenger::Rack::ThreadHandlerExtension" => :process_request, "Sidekiq::Processor" => :process
  }.freeze

  Request = Struct.new(:name, :sent, :asked_s, :slept_s)

  # The outermost middleware. A Visitor says in its headers what each request should be called, and when it sent it.
  class Middleware
    def initialize(app); @app = app; end

    def call(env)
      name = env["HTTP_X_ENDPOINT"] || "#{env["REQUEST_METHOD"]} #{env["PATH_INFO"]}"
      RequestWitness.as(name, env["HTTP_X_SENT"]&.to_f) { @app.call(env) }
    end
  end

  class << self
    # Whichever of them this process has loaded.
    def watch_servers
      FRAMES.each { |owner, method| watch(Object.const_get(owner), method) if Object.const_defined?(owner) }
      watch(ActiveJob::Base.singleton_class, :execute) if defined?(ActiveJob::Base)
      RubyVM::YJIT.enable if defined?(RubyVM::YJIT.enable)
    end

    def watch(owner, method)
      owner.prepend(Module.new { module_eval("def #{method}(*); RequestWitness.time { super }; end", __FILE__, __LINE__) })
    end

    # Names the current request, and runs the block under a frame with that name. One that gets no name is not logged.
    def as(name, sent = nil, &block)
      current.name = name
      current.sent = sent
      Witness.under(name, &block)
    end

    # The time in the state `sleep` is between what was asked for and what it took, which includes the wait to run again.
    def nap(seconds)
      start = Workload.now
      sleep seconds
      current.slept_s += Workload.now - start
      current.asked_s += seconds
    end

    def time(&block)
      current ? yield : time_outermost(Request.new(nil, nil, 0, 0), &block)
    end

    # From now on, only `logged` writes the lines. A write just after a request is not on this clock, but is on rbperf's.
    def hold_lines; @held = []; end

    def logged
      write(*@held.shift) while @held&.any?
      File.foreach(LOG.path).count
    end

    private

    def current; Thread.current.thread_variable_get(:request); end

    def time_outermost(request)
      Thread.current.thread_variable_set(:request, request)
      cpu = Workload.cpu
      start = Workload.now
      yield
    ensure
      wall_s = Workload.now - start
      log(request, wall_s, Workload.cpu - cpu, start - (request.sent || start)) if request.name
      Thread.current.thread_variable_set(:request, nil)
    end

    def log(*line); @held ? @held << line : write(*line); end

    def write(request, wall_s, cpu_s, queue_s)
      LOG.write_nonblock(format(LINE, request.name, Process.pid, wall_s, cpu_s, queue_s, request.asked_s, request.slept_s))
    end
  end
end
