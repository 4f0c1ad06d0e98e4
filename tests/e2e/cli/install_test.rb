# frozen_string_literal: true

require_relative "../helper"

class InstallTest < E2E::Test
  test "make install honours PREFIX and DESTDIR, and the binary works by itself", on: :debian do
    build = File.dirname(E2E::RBPERF).delete_prefix("#{E2E::ROOT}/")
    # -o: install the binary under test even if a source has changed since.
    assert_success execute("make", "-C", E2E::ROOT, "install", "-o", "#{build}/rbperf", "BUILD=#{build}",
                           "PREFIX=/opt/profiler", "DESTDIR=#{path("root")}")

    assert_equal ["opt/profiler"], Dir.glob("*/*", base: path("root"))
    assert_success execute(path("root/opt/profiler/bin/rbperf"), "record", "-p", start_busy_ruby.pid, "-d", "300ms")
    refute_empty E2E::Profile.new(path("rbperf.pb.gz")).cpu.under("Busy#work")
  end

  test "the static binary works in a root that has nothing else", on: :debian do
    build = File.dirname(E2E::RBPERF)
    assert_success start("make", "-C", E2E::ROOT, "static", "BUILD=#{build.delete_prefix("#{E2E::ROOT}/")}").wait(limit: 300)
    FileUtils.mkdir_p(%w[root/proc root/sys].map { path(_1) })
    FileUtils.cp("#{build}/rbperf-static", path("root/rbperf"))
    mounts = 'mount --rbind /proc root/proc; mount --rbind /sys root/sys; exec chroot root /rbperf "$@"'
    alone = ->(*args) { execute("unshare", "--mount", "sh", "-ec", mounts, "sh", *args) }
    pid = start_busy_ruby.pid

    assert_success alone.call("doctor", "-p", pid)
    assert_success alone.call("record", "-p", pid, "-d", "300ms", "--heap", "--native")
    [%w[report -f folded], ["snapshot", "-p", pid]].each { |args| assert_includes alone.call(*args).stdout, "Busy#work" }
    File.binwrite(path("root/wide.folded"), "\uFEFFmain;価格 3\r\nmain;abcd 2\r\n".encode("UTF-16LE"))
    assert_includes alone.call("report", "wide.folded", "-f", "folded").stdout, "main;価格 3"
    File.write(path("root/agent.ini"), "[http]\nlisten = 0\n[select]\ninclude_cgroup = /none\n")
    assert_refused alone.call("agent", "--config", "agent.ini"), /static rbperf cannot load/
  end
end
