# Methods that run under another name or in another class than they were written for.
# Usage: ruby borrowed_methods.rb [SECONDS], or ruby borrowed_methods.rb --check FRAMES.json
# Right result: between Case.NAME and Workload.burn are the frames printed for NAME. With --check, Ruby
# prints those of a profile's [name, file] pairs that are no method of that class from that file: none.
require_relative "lib/workload"
require "delegate"
require "forwardable"

def work; Workload.burn(0.002); end

# Each part has a file name of its own, so that a frame's file tells whose code it is.
def part(file, source); eval(source, TOPLEVEL_BINDING, file); end

part "lenders.rb", <<~'RUBY'
  module Mixin
    def mixed; work; end
    def with_block; { a: 1 }.each_key { work }; end
    def replaced; work; end
    def <=>(_); work; end
    def stays; work; end
  end
  module Stranger; def foreign; work; end; def foreign_block; { a: 1 }.each_key { work }; end; end
  module Tools; def tool; work; end; end
  module Chained; def save; work; end; end
  class Parent
    def inherited_one; work; end
    def with_block; { a: 1 }.each_key { work }; end
    def hidden; work; end
    def removed; work; end
    def overridden; work; end
    def self.build; work; end
    private :hidden
  end
  class Shop; def price; work; end; def own; work; end; def +(_); work; end; end
  class Fronted; def behind; work; end; def wrapped; work; end; end
  class Original; def copied; work; end; alias copied_alias copied; end
  class Refined; def touched; work; end; end
  module Macros
    def generate(name); define_method(name) { work }; end
    def generate_nested(name); define_method(name) { { a: 1 }.each_key { { b: 1 }.each_key { work } } }; end
    def generate_singleton(name); define_singleton_method(name) { work }; end
    def generate_rescuing(name); define_method(name) do raise "no"; rescue RuntimeError; work; end; end
  end
RUBY

part "borrowers.rb", <<~'RUBY'
  class Shop
    alias own_alias own
    alias_method :own_second, :own_alias
    alias plus +
    alias price_without_tax price
    def price; price_without_tax; end
    attr_reader :stock
    alias stock_alias stock
    def method_missing(*); work; end
    alias missing_alias method_missing
  end
  class Child < Parent
    alias child_alias inherited_one
    alias block_alias with_block
    alias kept removed
    alias overridden_before overridden
    def overridden; super; end
    define_method(:from_parent, Parent.instance_method(:inherited_one))
    public :hidden
    alias hidden_alias hidden
    class << self; alias make build; end
  end
  class Grandchild < Child; alias grand_alias child_alias; end
  class Parent; remove_method :removed; end
  class Host
    include Mixin
    alias mixed_alias mixed
    alias mixed_second mixed_alias
    alias block_alias with_block
    alias replaced_before replaced
    alias compare <=>
    alias trap_it catch
    define_method(:adopted, Stranger.instance_method(:foreign))
    define_method(:adopted_block, Stranger.instance_method(:foreign_block))
    define_method(:adopted_c, Kernel.instance_method(:catch))
    def foreign; raise "a namesake"; end
  end
  module Mixin; def replaced; raise "too late"; end; alias stays_alias stays; end
  module Chained; alias save_without_log save; def save; save_without_log; end; end
  module Adopter; define_method(:taken, Stranger.instance_method(:foreign)); end
  module Tools; alias tool_alias tool; module_function :tool, :tool_alias; end
  class Record; include Chained; include Adopter; alias taken_alias taken; alias foreign taken; end
  class Table < Hash; alias each_name each_key; end
  class Wrapper < Hash; alias each_key_before each_key; def each_key(&block); each_key_before(&block); end; end
  module Front; def wrapped; super; end; end
  class Fronted; prepend Front; alias behind_alias behind; end
  class BehindChild < Fronted; alias child_alias behind; end
  Copy = Original.dup
  Clone = Original.clone
  module Registry
    extend Stranger
    class << self; alias extended_alias foreign; end
    define_singleton_method(:from_method, method(:foreign))
    define_singleton_method(:from_proc, &Parent.method(:build))
  end
  class Desk
    extend Forwardable
    def_delegator :@shop, :own_alias, :forwarded
    def initialize; @shop = Shop.new; end
  end
  class Decorator < SimpleDelegator; end
  Point = Struct.new(:x) { alias first_field x; alias each_field each }
  module Touches; refine(Refined) { def touched; super; end }; end
  class Refined; alias touched_alias touched; end
  class Report
    extend Macros
    %i[totals headings].each { |name| generate(name) }
    %i[rows columns].each { |name| generate_nested(name) }
    %i[open close].each { |name| generate_singleton(name) }
    generate_rescuing :retried
    shared = proc { work }
    %i[first second].each { |name| define_method(name, shared) }
    alias totals_alias totals
  end
  class Summary < Report; alias sums totals; end
  module Helpers; extend Macros; generate :helper; end
  class View; include Helpers; alias helper_alias helper; end
  SINGLE = Parent.new
  class << SINGLE; alias single_alias inherited_one; end
  SINGLE.define_singleton_method(:made) { work }
RUBY

part "refined.rb", "module Touching; using Touches; def self.call; Refined.new.touched; end; end"

module Case
  EACH = "Hash#each_key".freeze
  CASES = {
    same_class: ["Shop.new.own_alias", "Shop#own"],
    alias_of_alias: ["Shop.new.own_second", "Shop#own"],
    operator: ["Shop.new.plus(1)", "Shop#+"],
    chain: ["Shop.new.price", "Shop#price", "Shop#price_without_tax"],
    missing: ["Shop.new.missing_alias", "Shop#method_missing"],
    subclass: ["Child.new.child_alias", "Parent#inherited_one"],
    grandchild: ["Grandchild.new.grand_alias", /\A(Parent#inherited_one|Grandchild#grand_alias)\z/],
    subclass_block: ["Child.new.block_alias", "Parent#with_block", EACH, "block in Parent#with_block"],
    removed: ["Child.new.kept", "Child#kept"],
    overridden: ["Child.new.overridden_before", "Parent#overridden"],
    super_call: ["Child.new.overridden", "Child#overridden", "Parent#overridden"],
    from_parent: ["Child.new.from_parent", "Child#from_parent"],
    made_public: ["Child.new.hidden", "Parent#hidden"],
    made_public_method: ["Child.new.method(:hidden).call", "Method#call", "Parent#hidden"],
    made_public_alias: ["Child.new.hidden_alias", "Parent#hidden"],
    class_method: ["Child.make", "Parent.build"],
    singleton_object: ["SINGLE.single_alias", "Parent#inherited_one"],
    mixin: ["Host.new.mixed_alias", "Mixin#mixed"],
    mixin_twice: ["Host.new.mixed_second", "Mixin#mixed"],
    mixin_block: ["Host.new.block_alias", "Mixin#with_block", EACH, "block in Mixin#with_block"],
    mixin_operator: ["Host.new.compare(1)", "Mixin#<=>"],
    mixin_own: ["Host.new.stays_alias", "Mixin#stays"],
    mixin_replaced: ["Host.new.replaced_before", "replaced"],
    mixin_chain: ["Record.new.save", "Chained#save", "Chained#save_without_log"],
    kernel: ["Host.new.__send__(:trap_it) { work }", "Kernel#catch", "block in Case.kernel"],
    transplant: ["Host.new.adopted", "Host#adopted"],
    transplant_block: ["Host.new.adopted_block", "Host#adopted_block", EACH, "block in Host#adopted_block"],
    transplant_c: ["Host.new.adopted_c { work }", "Host#adopted_c", "block in Case.transplant_c"],
    transplant_in_module: ["Record.new.taken", "Adopter#taken"],
    transplant_alias: ["Record.new.taken_alias", "Adopter#taken"],
    transplant_named_back: ["Record.new.foreign", "Adopter#taken"],
    function: ["Tools.tool", "Tools.tool"],
    function_alias: ["Tools.tool_alias", /\ATools[#.]tool\z/],
    c_subclass: ["Table[a: 1].each_name { work }", EACH, "block in Case.c_subclass"],
    c_chain: ["Wrapper[a: 1].each_key { work }", "Wrapper#each_key", EACH, "block in Case.c_chain"],
    in_front: ["Fronted.new.wrapped", "Front#wrapped", "Fronted#wrapped"],
    behind_prepend: ["Fronted.new.behind_alias", "Fronted#behind"],
    behind_prepend_child: ["BehindChild.new.child_alias", "Fronted#behind"],
    dup_class: ["Copy.new.copied", "Copy#copied"],
    clone_alias: ["Clone.new.copied_alias", "Clone#copied_alias"],
    extension: ["Registry.extended_alias", "Stranger#foreign"],
    singleton_from_method: ["Registry.from_method", "Registry.from_method"],
    singleton_from_proc: ["Registry.from_proc", "Parent.build"],
    bound: ["Stranger.instance_method(:foreign).bind(1).call", "Method#call", "Stranger#foreign"],
    bound_alias: ["Child.instance_method(:child_alias).bind(Child.new).call", "Method#call", "Parent#inherited_one"],
    bound_mixin_alias: ["Host.instance_method(:mixed_alias).bind(Host.new).call", "Method#call", "Mixin#mixed"],
    forwarded: ["Desk.new.forwarded", "Desk#forwarded", "Shop#own"],
    delegated: ["Decorator.new(Shop.new).own_alias", "Delegator#method_missing", "Shop#own"],
    accessors: ["Shop.new.stock_alias; Point.new(1).first_field; Point.new(1).each_field { work }", "Struct#each", "block in Case.accessors"],
    refined: ["Touching.call", "Touching.call", "touched", "Refined#touched"],
    refined_alias: ["Refined.new.touched_alias", "Refined#touched"],
    generated: ["Report.new.totals", "Report#totals"],
    generated_too: ["Report.new.headings", "Report#headings"],
    generated_nested: ["Report.new.rows", "Report#rows", EACH, "block in Report#rows", EACH, "block (2 levels) in Report#rows"],
    generated_nested_too: ["Report.new.columns", "Report#columns", EACH, "block in Report#columns", EACH, "block (2 levels) in Report#columns"],
    generated_singleton: ["Report.open", "Report.open"],
    generated_singleton_too: ["Report.close", "Report.close"],
    generated_rescuing: ["Report.new.retried", "Report#retried"],
    generated_from_proc: ["Report.new.first", "Report#first"],
    generated_from_proc_too: ["Report.new.second", "Report#second"],
    generated_alias: ["Report.new.totals_alias", "Report#totals"],
    generated_subclass: ["Summary.new.sums", "Report#totals"],
    generated_in_module: ["View.new.helper_alias", "Helpers#helper"],
    generated_on_object: ["SINGLE.made", "made"]
  }
  if UnboundMethod.method_defined?(:bind_call)
    CASES[:bind_call] = ["Child.instance_method(:child_alias).bind_call(Child.new)", "UnboundMethod#bind_call", "Parent#inherited_one"]
  end
  CASES.each { |name, (call)| module_eval("def self.#{name}; #{call}; end", __FILE__, __LINE__) }
end

# The class's own method of this name, past any that is prepended; or nil.
def own_method(path, separator, name)
  owner = separator == "." ? eval(path).singleton_class : eval(path)
  method = owner.instance_method(name)
  method = method.super_method while method && owner.ancestors.take_while { |front| front != owner }.include?(method.owner)
  listed = owner.instance_methods(false) + owner.private_instance_methods(false)
  method if method&.owner == owner || listed.include?(name.to_sym)
rescue NameError
  nil
end

def exists?(frame, file)
  parts = frame.match(/\A(?:block (?:\(\d+ levels\) )?in )?([A-Z][\w:]*)([#.])(.+)\z/) or return true
  method = own_method(*parts.captures) or return false
  source, = method.source_location
  source ? source == file : file.match?(/\A<cfunc>\z|\A<internal:|\.so\z/)
end

if ARGV[0] == "--check"
  puts JSON.generate(JSON.parse(File.read(ARGV[1])).reject { |frame| exists?(*frame) })
  exit
end
Workload.ready
deadline = Workload.now + Workload.seconds
Case::CASES.each_key { |name| Case.__send__(name) } while Workload.now < deadline
patterns = Case::CASES.transform_values { |_, *frames| frames.map { |frame| frame.is_a?(Regexp) ? frame.source : "\\A#{Regexp.escape(frame)}\\z" } }
Workload.report(frames: patterns)
