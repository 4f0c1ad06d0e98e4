# A master whose one worker is replaced twice. Each worker keeps COUNT objects; with "stop" the last ends too.
# Right result: only the last worker has live objects.
require_relative "lib/workload"

class Item; end

def keep; Item.new; end

COUNT = Integer(ARGV[0])
Workload.ready
master_ended, master_lives = IO.pipe
workers = [false, false, ARGV[1] != "stop"].map do |stays|
  filled, to_master = IO.pipe
  pid = fork do
    sleep 0.3 # as it would for its first request
    $kept = Array.new(COUNT) { keep }
    4.times { GC.start }
    sleep 0.15
    [to_master, master_lives].each(&:close)
    master_ended.read if stays
    exit!
  end
  to_master.close
  filled.read
  stays ? pid : Process.wait(pid)
end
Workload.report(workers: workers)
