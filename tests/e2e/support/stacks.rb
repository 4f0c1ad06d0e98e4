# frozen_string_literal: true

require "net/http"
require "socket"

module E2E
  # The gems that `make stacks` installs, and the servers that they talk to.
  module Stacks
    RUBIES = %w[3.4 4.0].freeze
    # Those two, also by the names that `make test-rubies` has for them.
    TODAY = ->(ruby) { [*RUBIES, "3.4.8", "4.0.6"].include?(ruby.name) }
    DEBIAN_OR_TODAY = ->(ruby) { ruby.system? || TODAY.call(ruby) }
    HAS_RAILS = ->(ruby) { ruby.name == "debian-13" || DEBIAN_OR_TODAY.call(ruby) }
    # What workloads/lib/gems.rb can load on any Ruby, by its name there: the bundle, and which of its gems.
    PLAIN_GEMS = {
      "datadog" => ["today", "{datadog-[0-9],libdatadog}*"],
      "otel-today" => ["today", "opentelemetry-{api,common,registry,sdk,semantic_conventions}-*"],
      "otel-1.1" => ["otel-1.1", "*"],
      "otel-1.5" => ["otel-1.5", "*"],
      "rails-6.1" => ["rails-6.1", "{acti,base64,concurrent,globalid,i18n,mutex_m,rack,tzinfo}*"]
    }.freeze

    # The directory of tests/gems/NAME.gemfile's gems, or nil unless they are installed as it now lists them.
    def self.bundle(name, series)
      directory = "#{CACHE}/gems/#{name}-#{series}"
      directory if File.exist?("#{directory}/installed") && FileUtils.identical?("#{directory}/installed", "#{ROOT}/tests/gems/#{name}.gemfile")
    end

    def self.copy_plain_gems(directory)
      PLAIN_GEMS.each do |name, (gemfile, gems)|
        installed = bundle(gemfile, RUBIES.first) or next
        libraries = Dir["#{installed}/ruby/*/gems/#{gems}/lib"].map { |lib| Dir["#{lib}/concurrent-ruby"].first || lib }
        FileUtils.mkdir_p("#{directory}/#{name}")
        libraries.each { |library| system("cp", "-r", "#{library}/.", "#{directory}/#{name}", exception: true) }
      end
    end

    def today? = TODAY.call(ruby)

    # What makes the test's Ruby load today's gems. Debian's Rubies have their own.
    def gems_env = today? ? { "BUNDLE_GEMFILE" => "#{bundle}/Gemfile", "BUNDLE_FROZEN" => "true", "RUBYOPT" => "-rbundler/setup" } : {}

    # The same with the gems of clients.gemfile too.
    def clients_env = today? ? { "GEM_PATH" => %w[today clients].flat_map { |name| Dir["#{bundle(name)}/ruby/*"] }.join(":") } : {}

    def gem_command(name, *args)
      program = today? ? Dir["#{bundle}/ruby/*/bin/#{name}"].first : "/usr/bin/#{name}"
      skip "#{name} is not installed" unless File.exist?("#{ruby.root}#{program}")
      ruby.command(program, *args)
    end

    def sqlite = "sqlite3:#{path("blog.db")}?timeout=60000&pool=10"
    def free_port = TCPServer.open("127.0.0.1", 0) { |server| server.addr[1] }
    def get(page) = Net::HTTP.start("127.0.0.1", @port, nil) { |http| http.get(page) }.tap(&:value).body
    def summary_of(recorder) = JSON.parse(rbperf("report", "-f", "json", recorder.output).stdout)

    # This and the next return the server's URL.
    def start_redis
      skip "redis-server is not installed" unless File.exist?("/usr/bin/redis-server")
      redis = start("redis-server", "--port", 0, "--unixsocket", path("redis.sock"), "--save", "", "--hz", 200)
      E2E.wait_until("Redis to start") { redis.stdout.match?(/ready to accept/i) }
      "unix://#{path("redis.sock")}"
    end

    def start_postgresql(*flags, through: [])
      programs = Dir["/usr/lib/postgresql/*/bin"].max or skip "PostgreSQL is not installed: run make test"
      data = path("postgresql")
      Dir.mkdir(data)
      File.chown(Processes::NOBODY, nil, data)
      assert_success execute(*as_nobody, "#{programs}/initdb", "--no-sync", "--auth=trust", "--username=blog", data)
      @postgresql = start(*through, *as_nobody, "#{programs}/postgres", "-D", data, "-F", "-h", "", "-k", data, *flags)
      @postgresql.wait_for(/ready to accept connections/)
      "postgresql:///postgres?host=#{data}&user=blog"
    end

    # Killed outright, PostgreSQL would leave its shared memory behind.
    def before_teardown
      @postgresql.tap { |server| server.signal("QUIT") }.wait if @postgresql&.running?
      super
    end

    private

    def bundle(name = "today") = Stacks.bundle(name, ruby.name[0, 3]) || skip("today's gems are not installed: run make stacks")
  end
end
