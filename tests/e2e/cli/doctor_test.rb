# frozen_string_literal: true

require_relative "../helper"

class DoctorTest < E2E::Test
  test "a healthy machine passes the checks of kernel, BTF and privileges", on: :debian do
    doctor = rbperf("doctor")

    assert_success doctor
    [/kernel/i, /BTF/, /privileges/i].each { |check| assert_match check, doctor.stdout }
    refute_match(/fix:/, doctor.stdout)
  end

  test "-p names the target's Ruby and the methods that a recording then uses" do
    doctor = nil
    run = attach("busy.rb", 0.1) { |target, _| doctor = rbperf("doctor", "-p", target.pid) }

    assert_success doctor
    [ruby.version, run.stat("gvl_method"), run.stat("gc_method")].each { |word| assert_includes doctor.stdout.downcase, word }
  end

  test "missing BTF has a fix", on: :debian do
    assert_diagnosis rbperf("doctor", through: without_btf), /BTF.*\n\s*fix: /
  end

  test "missing privileges have a fix", on: :debian do
    assert_diagnosis rbperf("doctor", through: as_nobody), /fix: .*sudo/
  end

  test "a target that is not Ruby has a fix", on: :debian do
    assert_diagnosis rbperf("doctor", "-p", start("sleep", 60).pid), /not.*Ruby.*\n\s*fix: /
  end

  private

  def assert_diagnosis(doctor, pattern)
    assert_equal 1, doctor.status.exitstatus
    assert_match pattern, doctor.stdout
  end
end
