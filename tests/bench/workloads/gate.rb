# Lets the driver attach a profiler before the work, and read it afterwards.
require "json"

module Gate
  def self.enter
    warn "ready #{Process.pid}"
    $stdin.gets
  end

  def self.leave(**figures)
    puts JSON.generate(figures)
    $stdout.flush
    warn "done"
    $stdin.read
  end
end
