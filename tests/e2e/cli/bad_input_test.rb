# frozen_string_literal: true

require_relative "../helper"

class BadInputTest < E2E::Test
  test "a PID that does not exist", on: :debian do
    pid = Integer(File.read("/proc/sys/kernel/pid_max")) # one more than the highest
    recorder = record("-p", pid)

    assert_refused recorder, /\b#{pid}\b/
    refute_path_exists recorder.output
  end

  test "a process that is not Ruby", on: :debian do
    pid = start("sleep", 60).pid

    assert_refused record("-p", pid), /\b#{pid}\b.*sleep.*not.*Ruby/
  end

  test "JRuby", on: :debian do
    stand_in = start(["/bin/sh", "java"], "-c", "read line", "org.jruby.Main")

    assert_refused record("-p", stand_in.pid), /JRuby/
  end

  test "no privileges", on: :debian, only: ON_HOST do
    File.chmod(0o777, path("."))
    target = start_workload("busy.rb", through: as_nobody)

    assert_refused record("-p", target.pid, through: as_nobody), /CAP_|privilege|permi/i, fix: /sudo/
  end

  test "a kernel without BTF", on: :debian do
    assert_refused record("-p", start_workload("busy.rb").pid, through: without_btf), /BTF/
  end

  test "a command that does not exist", on: :debian do
    assert_refused record("--", path("no-such-program")), /no-such-program/, status: 127
  end

  test "an output that cannot be written is found before the command starts", on: :debian do
    Dir.mkdir(path("directory"))
    read_only = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs -o ro none directory; exec "$@"', "sh"]

    { "missing/out.pb.gz" => [], "directory" => [], "directory/out.pb.gz" => read_only }.each do |output, through|
      assert_refused record("--", "touch", "started", output: output, through: through), /#{output[/\w+/]}/
      refute_path_exists path("started")
    end
  end

  USAGE_ERRORS = {
    %w[recrod] => /recrod/,
    %w[record] => /PID|-p|process|command/i,
    %w[record --frobnicate -- true] => /--frobnicate/,
    %w[record -p] => /-p|--pid/,
    %w[record -p puma] => /puma/,
    %w[record -d soon -- true] => /soon/,
    %w[record -d -1s -- true] => /-1s/,
    %w[record -F 0 -- true] => /\b0\b/,
    %w[record -F 99x -- true] => /99x/,
    %w[record -f yaml -- true] => /yaml/,
    %w[record --overhead 101 -- true] => /101/,
    %w[record --max-frames 0 -- true] => /max-frames/,
    %w[record --buffer lots -- true] => /lots/,
    %w[record --gvl-threshold soon -- true] => /soon/,
    %w[report -f yaml] => /yaml/,
    %w[layout] => /binary|ruby/i
  }.freeze

  USAGE_ERRORS.each do |args, cause|
    test "usage: rbperf #{args.join(" ")}", on: :debian do
      assert_refused rbperf(*args), cause, status: 2
    end
  end

  test "report on a missing, foreign or cut file", on: :debian do
    whole = File.binread(attach("busy.rb", 0.1).recorder.output)
    File.binwrite(path("cut.pb.gz"), whole[0, whole.size / 2])
    File.write(path("text.pb.gz"), "not a profile\n")

    %w[missing.pb.gz text.pb.gz cut.pb.gz].each do |name|
      assert_refused rbperf("report", name, "-f", "folded"), /#{name}/
    end
  end
end
