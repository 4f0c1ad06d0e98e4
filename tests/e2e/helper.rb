# frozen_string_literal: true

require "fileutils"
require "json"
require "minitest"
require "tmpdir"

# The end-to-end suite; see docs/testing.md.
module E2E
  ROOT = File.expand_path("../..", __dir__)
  RBPERF = File.expand_path(ENV.fetch("RBPERF", "#{ROOT}/build/rbperf"))
  CACHE = ENV.fetch("RBPERF_TEST_CACHE", "/var/cache/rbperf-test")

  # A copy of rbperf, the workloads and their gems in /tmp, where other users and other roots can read them.
  def self.stage
    @stage ||= Dir.mktmpdir("rbperf-e2e-", "/tmp").tap do |directory|
      FileUtils.cp_r("#{__dir__}/workloads", directory)
      FileUtils.cp(RBPERF, "#{directory}/rbperf")
      Stacks.copy_plain_gems("#{directory}/gems")
      system("chmod", "-R", "a+rX", directory, exception: true)
    end
  end

  def self.remove_stage = @stage && FileUtils.rm_rf(@stage)
end

%w[pprof profile child test_ruby processes assertions backtrace stacks shop endpoints steal requests test runner].each do |name|
  require_relative "support/#{name}"
end
