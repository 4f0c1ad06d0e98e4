# Runs small programs, of which some do not exist, and then forks a worker. Usage: ruby shell_out.rb [COUNT]
# Right result: two Ruby processes, and Worker.work has its printed CPU seconds (+-15%).
require_relative "lib/workload"
require "tempfile"

module Worker; def self.work; Workload.burn(0.3); end; end

broken = Tempfile.new.tap { |file| file.puts "#!/no/such/shell"; file.chmod(0o755); file.close }
Workload.ready
Integer(ARGV[0] || 100).times do |round|
  case round % 4
  when 0 then system("true")
  when 1 then `true`
  when 2 then system(broken.path)
  else Process.wait(fork { exec "true" })
  end
end
reader, writer = IO.pipe
Process.wait(worker = fork { writer.puts Worker.work })
Workload.report(worker: worker, cpu_s: Float(reader.gets))
