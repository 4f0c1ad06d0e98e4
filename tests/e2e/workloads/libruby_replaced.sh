#!/bin/sh
# A package upgrade under a running process: Ruby runs from private copies of its executable and
# libruby, which are then deleted, or replaced by other files. The installed Ruby is not touched.
# Usage: [RUBY=ruby] sh libruby_replaced.sh [SECONDS] [replace|delete]
# Attach after "ready PID" appears on stderr (the PID is this script's own).
# Right result: the same profile as without the upgrade: over 95% in Survivor#work, called by <main>.
# shellcheck disable=SC2016 # single quotes hold Ruby
set -eu
mode=${2:-replace}
case $mode in replace | delete) ;; *) echo "mode is replace or delete" >&2; exit 2 ;; esac
exe=$("${RUBY:-ruby}" -rrbconfig -e 'print RbConfig.ruby')
lib=$(ldd "$exe" | awk '/libruby/ { print $3 }')
[ -n "$lib" ] || { echo "needs a Ruby built with a shared libruby" >&2; exit 77; }
dir=$(mktemp -d)
mkdir "$dir/bin" "$dir/lib"
cp -L "$exe" "$dir/bin/ruby"
cp -L "$lib" "$dir/lib/"
# The copy has no standard library beside it, so this program requires nothing.
LD_LIBRARY_PATH="$dir/lib:$(dirname "$lib")" exec "$dir/bin/ruby" --disable-gems -e '
class Survivor
  def work(stop)
    while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
      i = 100_000
      i -= 1 while i > 0
    end
  end
end
seconds, mode, dir, libname = ARGV
files = ["#{dir}/bin/ruby", "#{dir}/lib/#{libname}"]
begin
  File.delete(*files)
  files.each { |f| File.binwrite(f, File.binread("/bin/sh")) } if mode == "replace" # ELF, not Ruby
  abort "the private libruby is not in use" unless File.read("/proc/self/maps").match?(/libruby.*\(deleted\)/)
  $stderr.puts "ready #{Process.pid}"
  Survivor.new.work(Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(seconds))
  puts %({"pid":#{Process.pid},"mode":"#{mode}"})
ensure
  files.each { |f| File.delete(f) if File.exist?(f) }
  ["#{dir}/bin", "#{dir}/lib", dir].each { |d| Dir.rmdir(d) }
end' "${1:-3}" "$mode" "$dir" "$(basename "$lib")"
