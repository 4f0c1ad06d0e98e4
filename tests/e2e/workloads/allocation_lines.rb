# Objects that instructions make, with no method call. Usage: ruby allocation_lines.rb [SECONDS]
# Right: each method's objects are on its last line, and none on the one before.
require_relative "lib/workload"

class Maker
  def text(count)
    @count = count + 1
    "literal"
  end

  def list(count)
    count += 1
    [count]
  end

  def table(count)
    count += 1
    { count: count }
  end

  def range(count)
    count += 1
    0..count
  end

  def after_call(count)
    count.abs
    [1, 2]
  end
end

maker = Maker.new
names = %i[text list table range after_call]
lines = names.map { |name| ["Maker##{name}", maker.method(name).source_location.last + 2] }.to_h
Workload.ready
deadline = Workload.now + Workload.seconds
names.each { |name| rand(5000).times { maker.__send__(name, 1) } } while Workload.now < deadline
Workload.report(lines: lines)
