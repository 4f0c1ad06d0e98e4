# Objects whose class is hard to name, each kind in a method and a phase of its own, and one string of 1 GB.
# Right: each method's objects have the class and type that the report gives for it, and the string has its bytes.
require_relative "lib/workload"

module Shop
  class Base; end
  Point = Struct.new(:x)
end

class Kinds
  MIXIN = Module.new

  def initialize; @anonymous = Class.new(Shop::Base); end
  def string; +""; end
  def array; []; end
  def table; {}; end
  def float(index); 1e300 * index; end
  def struct; Shop::Point.allocate; end
  def data; Mutex.allocate; end
  def anonymous; @anonymous.allocate; end
  def bare; Shop::Base.allocate; end
  def extended; bare.extend(MIXIN); end
  def zeros(bytes); "\0" * bytes; end

  # Each class dies soon, and others take its address.
  def short_lived(parent)
    klass = Class.new(parent)
    parent == Shop::Base ? 50.times { of_base(klass) } : 50.times { of_array(klass) }
  end

  def of_base(klass); klass.allocate; end
  def of_array(klass); klass.allocate; end
end

kinds = Kinds.new
Workload.ready
before = GC.stat(:total_allocated_objects)
# The gigabyte starts a major collection at once, which can be too soon to read the names of frames that are new.
bytes = kinds.zeros(1 << 20).bytesize
%i[string array table struct data anonymous].each { |kind| 200_000.times { kinds.__send__(kind) } }
200_000.times { |index| kinds.float(index + 1) }
bytes += kinds.zeros(1 << 30).bytesize
30_000.times { kinds.extended; rand(3).times { kinds.bare } }
6000.times { kinds.short_lived(rand(2) == 0 ? Shop::Base : Array) }
Workload.report(allocated: GC.stat(:total_allocated_objects) - before, bytes: bytes,
                kinds: { string: %w[String T_STRING], array: %w[Array T_ARRAY], table: %w[Hash T_HASH],
                         float: %w[Float T_FLOAT], struct: %w[Shop::Point T_STRUCT], data: [Mutex.name, "T_DATA"],
                         anonymous: %w[Shop::Base T_OBJECT], bare: %w[Shop::Base T_OBJECT],
                         of_base: %w[Shop::Base T_OBJECT], of_array: %w[Array T_ARRAY] })
