# One thread for each way to block, all at once. Usage: ruby wait_states.rb [SECONDS]
# Right result: the time that each is blocked is under Block.NAME, in the state given for it here.
require_relative "lib/crew"
require "fiddle"
require "monitor"
require "socket"

STATES = {
  "sleep" => %w[timed_sleep endless_sleep],
  "io" => %w[socket_read socket_accept pipe_read select process_wait c_call],
  "wait" => %w[queue sized_queue condition timed_condition join timed_join],
  "lock" => %w[mutex monitor]
}.freeze
STATES["wait"] << "timed_queue" if RUBY_VERSION >= "3.2"

SERVER = TCPServer.new("127.0.0.1", 0)
CLIENT = TCPSocket.new("127.0.0.1", SERVER.addr[1])
PEER = SERVER.accept
PIPE, SELECTED, CHILD_INPUT = Array.new(3) { IO.pipe }
CHILD = spawn("cat", in: CHILD_INPUT[0])
USLEEP = Fiddle::Function.new(Fiddle::Handle::DEFAULT["usleep"], [Fiddle::TYPE_INT], Fiddle::TYPE_INT)
QUEUE, FULL_QUEUE = Queue.new, SizedQueue.new(1) << :full
GUARD, CONDITION = Mutex.new, ConditionVariable.new
MUTEX, MONITOR = Mutex.new, Monitor.new
JOINED = Thread.new { MUTEX.synchronize { MONITOR.synchronize { QUEUE.pop } } }
sleep 0.01 until QUEUE.num_waiting == 1

module Block
  def self.timed_sleep; sleep Workload.seconds; end
  def self.endless_sleep; sleep; end
  def self.socket_read; CLIENT.readpartial(1); end
  def self.socket_accept; SERVER.accept; end
  def self.pipe_read; PIPE[0].read(1); end
  def self.select; IO.select([SELECTED[0]]); end
  def self.process_wait; Process.wait(CHILD); end
  def self.c_call; USLEEP.call((Workload.seconds * 1e6).to_i); end
  def self.queue; QUEUE.pop; end
  def self.timed_queue; QUEUE.pop(timeout: 60); end
  def self.sized_queue; FULL_QUEUE.push(:more); end
  def self.condition; GUARD.synchronize { CONDITION.wait(GUARD) }; end
  def self.timed_condition; GUARD.synchronize { CONDITION.wait(GUARD, 60) }; end
  def self.join; JOINED.join; end
  def self.timed_join; JOINED.join(60); end
  def self.mutex; MUTEX.synchronize { nil }; end
  def self.monitor; MONITOR.synchronize { nil }; end
end

crew = Workload::Crew.new
blocked = STATES.values.flatten.to_h { |name| [name, crew.add(name) { Block.__send__(name); nil }] }
crew.add("waker") do
  sleep Workload.seconds
  blocked["endless_sleep"].wakeup
  [PEER, PIPE[1], SELECTED[1]].each { |io| io.write("!") }
  TCPSocket.new("127.0.0.1", SERVER.addr[1]).close
  CHILD_INPUT[1].close
  QUEUE.close
  FULL_QUEUE.pop
  GUARD.synchronize { CONDITION.broadcast }
  nil
end
Workload.report(threads: crew.run, states: STATES)
