# frozen_string_literal: true

require_relative "../helper"

module E2E
  # Starts the servers that workloads/calls talks to, on loopback or on unix sockets.
  module Dependencies
    include Stacks

    DATABASES = %w[sqlite3 postgresql mysql2 trilogy].freeze
    SEQUEL = %w[sequel-sqlite sequel-postgres sequel-mysql2 sequel-trilogy].freeze
    DRIVERS = %w[bare-sqlite3 bare-pg bare-mysql2 bare-trilogy].freeze
    SERVICES = %w[redis redis-client dalli http https socket].freeze
    EVERY = (DATABASES + SEQUEL + SERVICES).freeze
    # A server's own clock leaves out its wait for a CPU, so that wait must be short.
    PROMPTLY = %w[nice -n -20].freeze

    # A description of a server for each of these clients that the test's Ruby has. See workloads/calls/client.rb.
    # `over` is :tcp, :unix or, for PostgreSQL, :tls.
    def start_dependencies(names, over: :tcp)
      @over = over
      @servers = names.select { |name| today? || !name.match?(/trilogy|redis-client/) }.map { |name| server_for(name) }
    end

    # What the servers have counted so far, by their address and the command.
    def servers_counts = counters.flat_map { |peer, counter| counter.call.map { |command, count| [[peer, command], count] } }.to_h

    private

    def counters = @counters ||= {}

    def server_for(name)
      case name
      when *DATABASES then { library: "active_record", adapter: name, **database(name) }
      when *SEQUEL then { library: "sequel", adapter: name.delete_prefix("sequel-"), **database(name) }
      when *DRIVERS then { library: "driver", gem: name.delete_prefix("bare-"), **database(name) }
      when "redis", "redis-client" then { library: name.tr("-", "_"), **redis(name) }
      when "dalli" then { library: "dalli", **memcached }
      when "slow-dalli" then { library: "dalli", **start_mock("relay", new_address("memcached", "relay"), listen_on(memcached)) }
      when "http" then { library: "net_http", **http }
      when "https" then { library: "net_http", **http(*certificate("mock")), certificate: path("mock.crt") }
      when "socket" then { library: "socket", **start_mock("lines", new_address("other", name)) }
      else raise ArgumentError, name
      end
    end

    def new_address(dependency, name, over: @over)
      return { dependency: dependency, socket: path("#{name}.sock"), peer: path("#{name}.sock") } if over == :unix

      free_port.then { |port| { dependency: dependency, host: "127.0.0.1", port: port, peer: "127.0.0.1:#{port}" } }
    end

    def listen_on(server) = server[:socket] || server[:port]
    def dial(server, &block) = server[:socket] ? UNIXSocket.open(server[:socket], &block) : TCPSocket.open(server[:host], server[:port], &block)
    def installed(program) = File.exist?(program) ? program : skip("#{File.basename(program)} is not installed: run make test")

    def wait_until_listening(server)
      E2E.wait_until("#{server[:dependency]} to listen") do
        dial(server) { server }
      rescue Errno::ENOENT, Errno::ECONNREFUSED
        nil
      end
    end

    def database(name)
      case name
      when /sqlite/ then { dependency: "sqlite", database: path("#{name}.db") }
      when /postgres|pg/ then @postgres ||= postgres
      else (@mariadb ||= mariadb).merge(database: name.tr("-", "_")).tap { give_away(*FileUtils.mkdir(path("mariadb/#{_1[:database]}"))) }
      end
    end

    def give_away(file) = File.chown(Processes::NOBODY, nil, file)

    def postgres
      server = new_address("postgres", "postgres", over: :tcp)
      start_postgresql("-h", server[:host], "-p", server[:port], *(postgres_tls if @over == :tls), through: PROMPTLY)
      server.update(host: path("postgresql"), peer: path("postgresql/.s.PGSQL.#{server[:port]}")) if @over == :unix
      server.merge(username: "blog", database: "postgres")
    end

    # Its clients prefer TLS where the server has it.
    def postgres_tls
      files = certificate("postgres").each { |file| give_away(file) }
      ["--ssl=on", "--ssl_cert_file=#{files.first}", "--ssl_key_file=#{files.last}"]
    end

    # With no tables of users, it needs no set-up, and each directory is a database.
    def mariadb
      server = new_address("mysql", "mariadb/mariadb")
      give_away(*FileUtils.mkdir(path("mariadb")))
      start(*PROMPTLY, *as_nobody, installed("/usr/sbin/mariadbd"), "--no-defaults", "--datadir=#{path("mariadb")}", "--skip-grant-tables",
            "--socket=#{path("mariadb/mariadb.sock")}", "--skip-name-resolve", "--character-set-server=utf8mb4", "--log-error=error.log",
            "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
            *(server[:port] ? ["--bind-address=#{server[:host]}", "--port=#{server[:port]}"] : "--skip-networking"))
      wait_until_listening(server).merge(username: "root")
    end

    def redis(name)
      server = new_address("redis", name)
      start(*PROMPTLY, installed("/usr/bin/redis-server"), "--save", "", "--hz", 200, "--enable-debug-command", "local",
            *(server[:port] ? ["--bind", server[:host], "--port", server[:port]] : ["--port", 0, "--unixsocket", server[:socket]]))
      counters[server[:peer]] = lambda do
        stats = dial(server) { |socket| socket.write("INFO commandstats\r\n") && socket.read(socket.gets[/\d+/].to_i) }
        stats.scan(/^cmdstat_(\w+)\S*:calls=(\d+)/).to_h { |command, count| [command.upcase, Integer(count)] }.except("INFO")
      end
      wait_until_listening(server)
    end

    def memcached
      server = new_address("memcached", "memcached")
      start(*PROMPTLY, installed("/usr/bin/memcached"), "-u", "root", "-U", 0,
            *(server[:port] ? ["-l", server[:host], "-p", server[:port]] : ["-s", server[:socket]]))
      counters[server[:peer]] = lambda do
        stats = dial(server) { |socket| socket.write("stats\r\n") && socket.gets("END\r\n") }
        { "GET" => /cmd_get/, "SET" => /cmd_set/, "TOUCH" => /cmd_touch/, "DELETE" => /delete_(?:hits|misses)/ }
          .transform_values { |name| stats.scan(/^STAT #{name} (\d+)/).flatten.sum(&:to_i) }
      end
      wait_until_listening(server)
    end

    # Net::HTTP has no unix sockets.
    def http(*tls)
      start_mock("http", new_address("http", "http", over: :tcp), *tls) { |server, process| counters[server[:peer]] = -> { process.stdout.split.tally } }
    end

    def start_mock(kind, server, *args)
      process = start(*PROMPTLY, "/usr/bin/ruby", workload("calls/mock.rb"), kind, listen_on(server), *args)
      process.wait_for(/^listening/)
      yield server, process if block_given?
      server
    end
  end
end
