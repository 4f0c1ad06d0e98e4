# Makes garbage in a small heap, and so collects hundreds of times a second, until it is killed. It never compacts.
# Right: a recording with --heap that begins meanwhile drops no sample.
require_relative "lib/workload"

Workload.ready
stop = Workload.now + 60
20_000.times { Object.new } while Workload.now < stop
