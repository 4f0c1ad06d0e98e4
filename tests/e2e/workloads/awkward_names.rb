# Method names, paths and a thread name that break careless writers. Usage: ruby awkward_names.rb [SECONDS]
# Right result: seven distinct methods of Odd call Object#spin, each with 1/7 (14%, +-4 points).
# Every output still parses: folded stacks keep one stack a line and gain no frames, SVG is
# well-formed XML, JSON is valid. Names and paths match the printed ones, or are escaped in a
# documented way; the 2,000-character name is whole or visibly cut.
require_relative "lib/gate"
CASES = {
  "semi;colon" => "dir;x/a;b.rb",
  "two words 42" => "my app/file name 7.rb",
  %(say "hi" 'x' \\) => %(quo"te'\\.rb),
  "<b>&amp;</b>]]>" => "<tag>&.rb",
  "line\nbreak\ttab" => "new\nline.rb",
  "<=>" => "c:1:in `x'.rb",
  "long_#{"x" * 1991}_end" => "#{"deep/" * 200}long.rb"
}.freeze
THREAD = %(t;1 "<&>"\n2)

def spin
  i = 150_000 + rand(100_000)
  i -= 1 while i > 0
end

# "def" cannot spell these names, so each takes the place of a same-length one in compiled code.
CASES.each do |name, path|
  stand_in = "q" * name.bytesize
  code = RubyVM::InstructionSequence.compile("class Odd; def #{stand_in}; spin; end; end", path, path)
  RubyVM::InstructionSequence.load_from_binary(code.to_binary.gsub(stand_in) { name }).eval
end

Thread.current.name = THREAD
odd = Odd.new
stop = Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0] || 3)
CASES.each_key { |name| odd.__send__(name) } while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
puts JSON.generate(thread: THREAD, path_by_method: CASES.keys.to_h { |n| [n, odd.method(n).source_location[0]] })
