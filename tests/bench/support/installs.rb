# frozen_string_literal: true

module Bench
  # Programs from conda-forge, gems and Redmine, kept in the test cache. Each method gives nil, and says why, if there is none.
  module Installs
    module_function

    def rbspy
      prefix = "#{E2E::CACHE}/rbspy"
      provide("rbspy", "#{prefix}/bin/rbspy", %W[micromamba create -q -y -p #{prefix} -c conda-forge rbspy])
    end

    # Paths by name: the system's Ruby, and those of these versions that are to be had.
    def rubies(*versions)
      conda = versions.to_h do |version|
        command = ["#{E2E::ROOT}/scripts/install-ruby", version]
        ["conda #{version}", provide("Ruby #{version}", "#{E2E::CACHE}/ruby-#{version}/bin/ruby", command)]
      end
      { "system #{RUBY_VERSION[/\d+\.\d+/]}" => RbConfig.ruby, **conda.compact }
    end

    # The real tracers, among the tests' gems.
    def stacks = system("#{E2E::ROOT}/scripts/install-stacks", out: :err) || puts("  skipping: make stacks failed")

    def redmine
      system({ "REDMINE_DIR" => E2E::Redmine::DIRECTORY }, E2E::Redmine::SCRIPT, "setup", out: :err) ||
        puts("  skipping Redmine: it could not be set up")
    end

    def provide(name, path, command)
      return path if File.executable?(path)

      micromamba = system("micromamba", "--version", out: File::NULL)
      return path if micromamba && system(*command, out: :err)

      puts "  skipping #{name}: #{micromamba ? "it could not be installed" : "installing it needs micromamba on PATH"}"
    end
  end
end
