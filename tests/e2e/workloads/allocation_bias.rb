# Ways to skew samples that are taken at refills: allocation_bias.rb MODE
#   rare    one object in a hundred is wide: too few to fill a page between two collections
#   forced  a site that allocates one object runs first after every collection
#   strict  a loop in which every third object is from one site, and which so keeps step with the pages
#   locked  the same on pages with 300 free slots each, so that every refill falls on one line
# Right: `few` has its share of the objects within a point.
require_relative "lib/workload"

class Wide
  def initialize; @a = @b = @c = @d = @e = @f = @g = @h = @i = @j = @k = @l = nil; end
end

class Bias
  attr_reader :fews

  def initialize; @fews = 0; end
  def many; Object.allocate; end
  def few(klass); @fews += 1; klass.allocate; end
  def rare; 3_000_000.times { rand(100) == 0 ? few(Wide) : many }; end

  def strict; 1_000_000.times { few(Object); many; many }; end
  def locked; $pages.times { 100.times { few(Object); many; many }; sleep 0.8 / $pages }; end

  def forced
    150.times do
      GC.start(full_mark: false)
      few(Object)
      (4000 + rand(4000)).times { many }
    end
  end
end

$survivors = Array.new(60_000) { Object.new }.select { rand(100) == 0 } if ARGV[0] == "strict"
if ARGV[0] == "locked"
  require "fiddle"
  GC.disable
  shift = RUBY_VERSION >= "3.2" ? 16 : 14
  $survivors = Array.new(1_500_000) { Object.new }
  freed = Hash.new(0)
  $survivors.map! { |object| object if (freed[Fiddle.dlwrap(object) >> shift] += 1) > 300 }
  $pages = freed.size
  GC.enable
  GC.start
  GC.disable
end
bias = Bias.new
Workload.ready
before = GC.stat(:total_allocated_objects)
bias.public_send(ARGV.fetch(0))
Workload.report(allocated: GC.stat(:total_allocated_objects) - before, fews: bias.fews)
