# frozen_string_literal: true

require "optparse"
require_relative "journal"

module E2E
  # Runs tests one at a time, in the order written, with a line for each.
  class Runner
    class << self
      # The directory that the last failed test left behind.
      attr_accessor :evidence
      # The tests of this run.
      attr_accessor :due
    end

    def initialize(argv)
      @pattern = //
      @strict = ENV["RBPERF_TEST_STRICT"] == "1"
      @wide = !TestRuby.chosen.empty?
      @results = { passed: [], failed: [], skipped: [] }
      @paths = options.parse(argv)
    rescue OptionParser::ParseError => e
      abort "#{e.message}\n#{options}"
    end

    def run
      install_rubies unless @list
      cases = load_cases
      abort "no test matches\n  fix: see --list, and check RUBIES" if cases.empty?
      return cases.each { |entry| puts label(entry) } if @list

      prepare
      done, Runner.due = cases.partition { |entry| @journal&.passed?(label(entry)) }
      puts "#{done.size} passed earlier; delete #{@journal_path} to run them again" unless done.empty?
      Runner.due.each { |entry| run_case(entry) }
      summarise
      @results[:failed].empty?
    ensure
      E2E.remove_stage if @results[:failed].empty?
    end

    private

    def options
      OptionParser.new("usage: [RUBIES='debian 3.4'] [RBPERF=build/rbperf] tests/e2e/run [FILE|DIR...]") do |parser|
        parser.on("-n", "--name REGEXP", "run only tests whose line matches") { |text| @pattern = Regexp.new(text) }
        parser.on("--wide", "also run what CI leaves out, as RUBIES does") { @wide = true }
        parser.on("--resume FILE", "note each pass there, and leave out what has passed") { |path| @journal_path = path }
        parser.on("-l", "--list", "list the tests and run none") { @list = true }
      end
    end

    def load_cases
      paths = @paths.empty? ? ["#{ROOT}/tests/e2e"] : @paths
      paths.flat_map { |path| File.directory?(path) ? Dir["#{path}/**/*_test.rb"].sort : path }
           .each { |file| require File.expand_path(file) }
      Test.cases.select { |entry| @pattern.match?(label(entry)) && (@wide || entry.ci) }
    end

    def prepare
      abort "the end-to-end tests load BPF programs\n  fix: rerun with sudo" unless Process.uid.zero?
      abort "#{RBPERF} does not exist\n  fix: run make, or set RBPERF" unless File.executable?(RBPERF)
      @journal = Journal.new(@journal_path) if @journal_path
      $stdout.sync = true
    end

    def install_rubies
      names = TestRuby.chosen.select(&:installable?).map(&:name)
      system("#{ROOT}/scripts/install-ruby", *names) or exit 1 unless names.empty? || !Process.uid.zero?
    end

    def label(entry) = "#{entry.file.delete_prefix("#{ROOT}/tests/").delete_suffix("_test.rb")}: #{entry.title}"

    def run_case(entry)
      result = run_with_repeats(entry)
      outcome = outcome_of(result)
      @results[outcome] << [entry, result]
      puts format("%-4s %5.1fs  %s", { passed: "ok", failed: "FAIL", skipped: "skip" }[outcome], result.time, label(entry))
      explain(result) if outcome == :failed
      @journal&.add(label(entry)) if outcome == :passed
    end

    def run_with_repeats(entry, runs: 1)
      Runner.evidence = nil
      result, stolen = Steal.during { entry.test_class.new(entry.title).run }
      return result unless runs <= repeats_for(result.failure, stolen)

      puts format("redo %5.1fs  %s (%.0f%% of the CPU time was stolen)", result.time, label(entry), 100 * stolen)
      puts result.failure.message.lines.grep(/WRONG/).join.gsub(/^/, "      ")
      run_with_repeats(entry, runs: runs + 1)
    end

    def repeats_for(failure, stolen)
      return 2 if failure.is_a?(WrongTimes) && stolen > Steal::SPOILING_SHARE

      failure.is_a?(WrongTail) || failure.is_a?(UnknownFrame) ? 1 : 0
    end

    def outcome_of(result)
      return @strict ? :failed : :skipped if result.skipped?

      result.passed? && result.assertions.positive? ? :passed : :failed
    end

    def explain(result)
      lines = result.failures.flat_map { |failure| [failure.backtrace.grep(/_test\.rb:/).first, failure.message] }
      lines << "the test asserted nothing" if result.passed?
      lines << "a skip is a failure with RBPERF_TEST_STRICT=1" if result.skipped?
      lines << File.read("#{Runner.evidence}/log/transcript") << "files kept in #{Runner.evidence}" if Runner.evidence
      puts lines.compact.join("\n").scrub.gsub(/^/, "      ")
    end

    def summarise
      puts
      @results[:skipped].map { |_, result| result.failure.message }.tally
                        .each { |reason, count| puts "#{count} skipped: #{reason}" }
      @results[:failed].each { |entry, _| puts "failed: #{label(entry)}" }
      puts @results.map { |outcome, results| "#{results.size} #{outcome}" }.join(", ")
    end
  end
end
