# Names outside ASCII, and outside UTF-8. Usage: ruby non_ascii.rb [SECONDS]
# Right result: UTF-8 names are kept as they are; any other byte is written as \xNN.
require_relative "lib/gate"

eval("class Café; def 計算🧮(s); Workload.burn(s); end; end", TOPLEVEL_BINDING, "données/計算.rb")
latin1 = "def d\xE9j\xE0(s); Workload.burn(s); end".dup.force_encoding("ISO-8859-1")
eval(latin1, TOPLEVEL_BINDING, "caf\xE9.rb".dup.force_encoding("ISO-8859-1"))

Thread.current.name = "рабочий"
half = Workload.seconds / 2
Workload.report(utf8_s: Café.new.計算🧮(half), latin1_s: __send__("d\xE9j\xE0".dup.force_encoding("ISO-8859-1"), half))
