# Starts the job runner that JOBS names. The block is called in the process that runs the jobs, and must not wait for them.
module Runners
  def self.start(&ready)
    case ENV.fetch("JOBS")
    when "solid_queue" then start_solid_queue(&ready)
    when "good_job" then start_good_job(&ready)
    else yield # Sidekiq starts once it has loaded the jobs
    end
  end

  def self.start_solid_queue(&ready)
    load generator_file("solid_queue", "install/templates/db/queue_schema.rb")
    # A model that loads its schema in a transaction can deadlock with a thread that holds SQLite's lock and needs that model.
    SolidQueue::Record.descendants.reject(&:abstract_class?).each(&:define_attribute_methods)
    SolidQueue.on_worker_start(&ready) # after the forks, which must not copy a lock of SQLite's
    SolidQueue::Supervisor.start
  end

  def self.start_good_job
    template = File.read(generator_file("good_job", "templates/install/migrations/create_good_jobs.rb.erb"))
    File.write("migration.rb", ERB.new(template).result_with_hash(migration_version: "[8.1]"))
    load "migration.rb"
    CreateGoodJobs.migrate(:up)
    yield
    GoodJob::CLI.define_method(:set_up_application!) { nil } # it is loaded already
    GoodJob::CLI.within_exe = true
    GoodJob::CLI.start(%w[start --threads 3])
  end

  def self.generator_file(name, file) = "#{Gem.loaded_specs.fetch(name).full_gem_path}/lib/generators/#{name}/#{file}"
end
