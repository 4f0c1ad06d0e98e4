# frozen_string_literal: true

require "etc"
require_relative "../e2e/helper"
require_relative "../e2e/redmine/redmine"

module Bench
  SECTIONS = Dir["#{__dir__}/sections/*.rb"].map { |file| File.basename(file, ".rb") }.sort.freeze
  BUILD = File.expand_path(ENV.fetch("BUILD", "#{E2E::ROOT}/build"))
  RBPERF = "#{BUILD}/rbperf".freeze
  WORKLOADS = "#{__dir__}/workloads".freeze

  # Returns whether every section ran to its end.
  def self.run(names)
    unknown = names - SECTIONS
    abort "bench: no section is called #{unknown.join(" or ")}\n  fix: choose from #{SECTIONS.join(" ")}" if unknown.any?
    abort "bench: loading BPF programs needs root\n  fix: rerun with sudo" unless Process.euid.zero?

    puts machine
    (names.empty? ? SECTIONS : names).map { |name| const_get(name.capitalize).new(name).run }.all?
  end

  def self.setting(name, default)
    text = ENV.fetch(name, "")
    return default if text.empty?

    text.match?(/\A[1-9]\d*\z/) ? text.to_i : abort("bench: #{name} must be a whole number above 0, not #{text}")
  end

  def self.machine
    cpu = File.read("/proc/cpuinfo")[/^model name\s*: (.*)/, 1]
    "#{Etc.nprocessors} x #{cpu}, Linux #{Etc.uname[:release]}, Ruby #{RUBY_VERSION}, " \
      "load average #{File.read("/proc/loadavg").split.first}"
  end
end

%w[usage table profilers installs section shop_server bare_server].each { |name| require_relative "support/#{name}" }
Bench::SECTIONS.each { |name| require_relative "sections/#{name}" }
