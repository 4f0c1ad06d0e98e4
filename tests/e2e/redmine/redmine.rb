# frozen_string_literal: true

module E2E
  # Runs the instance of examples/redmine that `make redmine` has set up, on free loopback ports.
  module Redmine
    SCRIPT = "#{ROOT}/examples/redmine/redmine.sh".freeze
    DIRECTORY = File.expand_path(ENV.fetch("REDMINE_DIR", "#{CACHE}/redmine"))
    PORTS = 4
    FIRST_PORTS = (20_000..30_000).freeze # below those that the kernel gives to clients

    # Returns Puma's PID.
    def start_redmine(plant, threads: 5, pool: 16)
      skip "Redmine is not set up in #{DIRECTORY}: run make redmine" unless File.exist?("#{DIRECTORY}/ready")
      skip "the Redmine in #{DIRECTORY} is in use: stop it first" if redmine("pid").wait.status.success?
      @redmine_port = Enumerator.produce { rand(FIRST_PORTS) }.find { |first| (first...first + PORTS).all? { free?(_1) } }
      assert_success redmine("start", plant, env: { "THREADS" => threads.to_s, "POOL" => pool.to_s }).wait(limit: 600)
      Integer(redmine("pid").wait.stdout)
    end

    def plant_in_redmine(plant) = assert_success(redmine("plant", plant).wait)

    # Returns the number of requests. Sleeps through the load, so that no polling competes with it.
    def load_redmine(seconds, clients, pages)
      load = redmine("load", seconds, clients, pages)
      sleep seconds
      assert_success load.wait(limit: 300)
      load.stdout.lines.drop(1).sum { |line| Integer(line.split[1]) }
    end

    # Its servers have sessions of their own, so they would outlive the script's process group.
    def stop_redmine = @redmine_port && assert_success(redmine("stop").wait(limit: 180))

    private

    def redmine(*args, env: {})
      start(SCRIPT, *args, env: { "REDMINE_DIR" => DIRECTORY, "PORT" => @redmine_port&.to_s, **env })
    end

    def free?(port)
      TCPServer.open("127.0.0.1", port) { true }
    rescue Errno::EADDRINUSE
      false
    end
  end
end
