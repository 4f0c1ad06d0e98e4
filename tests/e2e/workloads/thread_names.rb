# Threads that get their names in different ways. Usage: ruby thread_names.rb [SECONDS]
# Right result: each method of Named runs on the thread with the printed name.
require_relative "lib/workload"
require "fiddle"

module Named
  %w[main unnamed wrapped before after].each do |name|
    module_eval("def self.#{name}; Workload.burn(Workload.seconds / 5); end", __FILE__, __LINE__)
  end
end

# A thread that Ruby knows nothing of: it runs libc's pause().
def start_native_thread(name)
  libc, word = Fiddle::Handle::DEFAULT, Fiddle::TYPE_VOIDP
  thread = Fiddle::Pointer.malloc(Fiddle::SIZEOF_VOIDP)
  Fiddle::Function.new(libc["pthread_create"], [word] * 4, Fiddle::TYPE_INT).call(thread, nil, libc["pause"], nil)
  Fiddle::Function.new(libc["pthread_setname_np"], [word] * 2, Fiddle::TYPE_INT).call(thread.ptr, name)
end

start_native_thread("native-pause")
Workload.ready
Named.main
Thread.new { Named.unnamed }.join; unnamed = "#{__FILE__}:#{__LINE__}"
eval("Thread.new { Named.wrapped }.join", binding, "/gems/logging/lib/logging/diagnostic_context.rb")
Thread.new { Thread.current.name = "first name"; Named.before }.join
Thread.new { Thread.current.name = "second name"; Named.after }.join # on the same, cached, kernel thread
Workload.report(names: { main: "main", unnamed: unnamed, wrapped: "(Unnamed thread)", before: "first name",
                         after: "second name" })
