#!/bin/sh
# A container without a container engine: Ruby is PID 1 of its own PID and mount namespaces, and its
# executable, libruby and script sit on a tmpfs that cannot be seen from outside.
# Usage: [RUBY=ruby] sh namespaces.sh [SECONDS]     (needs root or unprivileged user namespaces)
# Attach from outside after "ready PID" appears on stderr; that is the outside PID.
# Right result: over 95% of the CPU in Tenant#work (boxed.rb, line 5) on the thread named "boxed",
# under the outside PID. Thread ids inside the namespace differ from those outside.
# shellcheck disable=SC2016,SC2086,SC2089,SC2090 # single quotes hold programs; $user is two flags or none
set -eu
exe=$("${RUBY:-ruby}" -rrbconfig -e 'print RbConfig.ruby')
lib=$(ldd "$exe" | awk '/libruby/ { print $3 }')
[ "$(id -u)" = 0 ] && user= || user="--user --map-root-user"
unshare $user --pid --mount --fork --mount-proc true || { echo "cannot make namespaces here" >&2; exit 77; }
dir=$(mktemp -d)
trap 'rmdir "$dir"' EXIT
PROGRAM='class Tenant
  def work(stop)
    while Process.clock_gettime(Process::CLOCK_MONOTONIC) < stop
      i = 100_000
      i -= 1 while i > 0
    end
  end
end
$stderr.puts "ready #{ARGV[1]}"
stop = Process.clock_gettime(Process::CLOCK_MONOTONIC) + Float(ARGV[0])
Thread.new { Thread.current.name = "boxed"; Tenant.new.work(stop) }.join
puts %({"pid_outside":#{ARGV[1]},"pid_inside":#{Process.pid}})'
export PROGRAM
unshare $user --pid --mount --fork --kill-child sh -euc '
  dir=$1 exe=$2 lib=$3 seconds=$4
  read -r outside _ < /proc/self/stat # still the outside /proc
  mount -t proc proc /proc
  mount -t tmpfs tmpfs "$dir"
  mkdir "$dir/bin" "$dir/lib"
  cp -L "$exe" "$dir/bin/ruby"
  if [ -n "$lib" ]; then cp -L "$lib" "$dir/lib/"; export LD_LIBRARY_PATH="$dir/lib:${lib%/*}"; fi
  printf "%s\n" "$PROGRAM" > "$dir/boxed.rb"
  exec "$dir/bin/ruby" --disable-gems "$dir/boxed.rb" "$seconds" "$outside"
' sh "$dir" "$exe" "$lib" "${1:-3}"
