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
end
