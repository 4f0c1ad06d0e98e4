# Every way for a thread to wait, as its first act and as a later one. Usage: ruby wait_ways.rb [SECONDS]
# Right result: each thread has its printed state for the printed seconds (+-5%). Nobody keeps the GVL.
require_relative "lib/workload"
require "fiddle"
require "io/wait"
require "monitor"
require "socket"
require "tmpdir"

Warning[:experimental] = false if defined?(Ractor)
SECONDS = Workload.seconds
FOLDER = Dir.mktmpdir
at_exit { FileUtils.rm_rf(FOLDER) }

def native(name, *args)
  function = Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], [Fiddle::TYPE_VOIDP] * args.size, Fiddle::TYPE_INT)
  -> { function.call(*args) }
end

def memory(bytes = "\0" * 64); Fiddle::Pointer.malloc(bytes.size).tap { |pointer| pointer[0, bytes.size] = bytes }; end
def fresh_file(text = ""); "#{FOLDER}/#{$files = ($files || 0) + 1}.rb".tap { |path| File.write(path, text) }; end

# Another thread runs the block, which gets a lambda that waits for the release.
def held
  inside, release = Queue.new, Queue.new
  Thread.new { yield -> { inside << true; release.pop } }
  inside.pop
  -> { release << true }
end

def pipe; reader, writer = IO.pipe; [-> { yield reader }, -> { writer.close }]; end
def queue; queue = Queue.new; [-> { yield queue }, -> { queue << true }]; end
def alone(&wait); thread = nil; [-> { thread = Thread.current; wait.call }, -> { thread.wakeup }]; end

def condition(owner = Mutex.new, condition = ConditionVariable.new)
  [-> { owner.synchronize { yield condition, owner } }, -> { owner.synchronize { condition.signal } }]
end

def native_lock(take, wait, give, *deadline)
  lock = memory
  [native(wait, lock, *deadline), held { |release| native(take, lock).call; release.call; native(give, lock).call }]
end

def loading(text = "")
  path = fresh_file("$loading.call; #{text}")
  action = yield path
  [action, held { |release| $loading = release; action.call }]
end

class Semaphore
  def initialize; @tokens = Queue.new; end
  def acquire; @tokens.pop; end
  def release; @tokens << true; end
end

class ShareLock
  def initialize; @monitor = Monitor.new; @changed = @monitor.new_cond; end
  def start_sharing; @monitor.synchronize { @changed.wait_until { @free } }; end
  def stop_exclusive; @monitor.synchronize { @free = true; @changed.signal }; end
end

# Each gives a lambda that waits, and one that ends the wait.
WAYS = {
  "sleep" => {
    timed_sleep: -> { alone { sleep 60 } },
    endless_sleep: -> { alone { sleep } },
    mutex_sleep: -> { mutex = Mutex.new; alone { mutex.synchronize { mutex.sleep(60) } } }
  },
  "io" => {
    read: -> { pipe { |io| io.read(1) } },
    wait_readable: -> { pipe(&:wait_readable) },
    select: -> { pipe { |io| IO.select([io]) } },
    write: -> { reader, writer = IO.pipe; [-> { writer.write("x" * 100_000) }, -> { reader.read(100_000) }] },
    accept: -> { server = TCPServer.new("127.0.0.1", 0); [-> { server.accept }, -> { TCPSocket.new("127.0.0.1", server.addr[1]) }] },
    open_fifo: -> { File.mkfifo(path = "#{fresh_file}.fifo"); [-> { File.read(path) }, -> { File.write(path, "") }] },
    process_wait: -> { pipe { |io| Process.wait(spawn("cat", in: io)) } },
    system: -> { pipe { |io| system("cat", in: io) } },
    close_popen: -> { pipe { |io| IO.popen(["cat", { in: io }]).close } },
    c_call: -> { reader, writer = IO.pipe; [native("poll", memory([reader.fileno, 1, 0].pack("lss")), 1, 60_000), -> { [reader, writer.close] }] }
  },
  "wait" => {
    queue: -> { queue(&:pop) },
    sized_queue: -> { full = SizedQueue.new(1) << true; [-> { full << true }, -> { full.pop }] },
    condition: -> { condition { |changed, mutex| changed.wait(mutex) } },
    timed_condition: -> { condition { |changed, mutex| changed.wait(mutex, 60) } },
    monitor_condition: -> { monitor = Monitor.new; condition(monitor, monitor.new_cond) { |changed, _| changed.wait } },
    join: -> { wait, release = queue(&:pop); thread = Thread.new { wait.call }; [-> { thread.join }, release] },
    timed_join: -> { wait, release = queue(&:pop); thread = Thread.new { wait.call }; [-> { thread.join(60) }, release] },
    stop: -> { alone { Thread.stop } },
    native_semaphore: -> { semaphore = memory; [native("sem_wait", semaphore), native("sem_post", semaphore)] },
    native_condition: lambda do
      mutex, changed = memory, memory
      [-> { native("pthread_mutex_lock", mutex).call; native("pthread_cond_wait", changed, mutex).call }, native("pthread_cond_signal", changed)]
    end
  },
  "lock" => {
    mutex: -> { mutex = Mutex.new; [-> { mutex.lock }, held { |release| mutex.synchronize { release.call } }] },
    monitor: -> { monitor = Monitor.new; [-> { monitor.enter }, held { |release| monitor.synchronize { release.call } }] },
    require: -> { loading { |path| -> { require path } } },
    autoload: lambda do
      name = "Lazy#{$files}"
      loading("#{name} = 1") { |path| Object.autoload(name, path); -> { Object.const_get(name) } }
    end,
    flock: -> { file = File.open(path = fresh_file).tap { |own| own.flock(File::LOCK_EX) }; [-> { File.open(path).flock(File::LOCK_EX) }, -> { file.flock(File::LOCK_UN) }] },
    native_mutex: -> { native_lock("pthread_mutex_lock", "pthread_mutex_lock", "pthread_mutex_unlock") },
    native_timed_mutex: -> { native_lock("pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_unlock", memory([Time.now.to_i + 600, 0].pack("q2"))) },
    native_reader: -> { native_lock("pthread_rwlock_wrlock", "pthread_rwlock_rdlock", "pthread_rwlock_unlock") },
    native_writer: -> { native_lock("pthread_rwlock_rdlock", "pthread_rwlock_wrlock", "pthread_rwlock_unlock") },
    ruby_semaphore: -> { semaphore = Semaphore.new; [-> { semaphore.acquire }, -> { semaphore.release }] },
    ruby_share_lock: -> { lock = ShareLock.new; [-> { lock.start_sharing }, -> { lock.stop_exclusive }] }
  }
}.freeze
WAYS["wait"][:timed_queue] = -> { queue { |empty| empty.pop(timeout: 60) } } if RUBY_VERSION >= "3.2"
# musl's semaphores wait exactly as its locks do.
WAYS["lock"][:native_semaphore] = WAYS["wait"].delete(:native_semaphore) if RUBY_PLATFORM.include?("musl")

waiters = WAYS.flat_map do |state, ways|
  ways.keys.product(%w[first later]).map { |way, act| { name: "#{way} #{act}", state: state, lambdas: ways[way].call } }
end
Workload.ready
threads = waiters.map do |waiter|
  Thread.new do
    Thread.current.name = waiter[:name]
    Thread.pass if waiter[:name].end_with?("later") && IO.select(nil, nil, nil, 0.001).nil?
    waiter[:started] = Workload.now
    waiter[:lambdas][0].call
  end
end
sleep SECONDS
waiters.zip(threads) do |waiter, thread|
  waiter[:seconds] = Workload.now - waiter[:started]
  waiter[:lambdas][1].call
  thread.join
end
Workload.report(waits: waiters.to_h { |waiter| [waiter[:name], waiter.slice(:state, :seconds)] })
