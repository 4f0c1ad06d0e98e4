# Time at the top level of two required files with one name, and in two blocks of one method.
# Right result: every output keeps the four apart, with the printed shares (+-3 points).
require "fileutils"
require "tmpdir"
require_relative "lib/workload"

UNIT = Workload.seconds / 10
USED = {}
BODY = "start = Workload.cpu; (i = 100_000; i -= 1 while i > 0) while Workload.cpu < start + UNIT * %d; USED[%p] = Workload.cpu - start".freeze

eval "def boot\n[1].each { #{format(BODY, 3, "boot.rb:2")} }\n[1].each { #{format(BODY, 2, "boot.rb:3")} }\nend", binding, "boot.rb" # rubocop:disable Security/Eval
Dir.mktmpdir do |dir|
  files = { "slow/init.rb" => 4, "quick/init.rb" => 1 }.map do |name, units|
    FileUtils.mkdir_p(File.dirname("#{dir}/#{name}"))
    "#{dir}/#{name}".tap { |file| File.write(file, format(BODY, units, name)) }
  end
  Workload.ready
  files.each { |file| require file }
  boot
end
Workload.report(share: USED.transform_values { |seconds| seconds / USED.values.sum })
