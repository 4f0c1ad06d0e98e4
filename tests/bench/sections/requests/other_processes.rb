# frozen_string_literal: true

module Bench
  # What the socket hooks cost a process that is not recorded, by the median of the turns. The best would not do, as the
  # machine now and then has a far faster second. A second set of runs without any hook shows the noise, and empty programs
  # show how much is the kernel's call into BPF.
  module OtherProcesses
    SOCKETS = { "tcp" => "TCP", "unix" => "unix" }.freeze
    TRACEPOINTS = %w[tcp_rcv_space_adjust sock_send_length sock_recv_length].freeze # those of features/requests/bpf/sockets.h
    TURNS_A_ROUND = 2
    MOST_ADDED_NS = 300

    # A process that has programs on the sockets' hooks from `start` to `stop`.
    Hooks = Struct.new(:start, :stop, :has_goal) do
      def while_attached
        process = start.call
        yield(process).tap { stop.call(process) }
      end
    end
    NO_HOOKS = Hooks.new(-> {}, ->(_) {})

    private

    # Returns what the kernel's call of one program costs.
    def measure_other_processes(server)
      contenders = { "empty programs" => empty_hooks, "rbperf" => rbperf_hooks(server),
                     "rbperf, as on older kernels" => rbperf_hooks(server, "RBPERF_KERNEL_LACKS" => "socket_tracepoints") }
      medians = median_pairs_ns(none: NO_HOOKS, again: NO_HOOKS, **contenders)
      runs = contenders.transform_values { |hooks| runs_a_pair(hooks) }
      table = Table.new("another process's send and receive", "socket", "programs run", "none", "noise", "added", "target")
      contenders.to_a.product(SOCKETS.to_a) do |(name, hooks), (socket, socket_name)|
        none, noise, added = differences_ns(medians, name, socket)
        table.row(name, socket_name, runs[name][socket], *[none, noise, added].map { |ns| "#{ns.round} ns" },
                  (verdict("at most #{MOST_ADDED_NS} ns", added <= MOST_ADDED_NS) if hooks.has_goal))
      end
      puts table
      [differences_ns(medians, "empty programs", "tcp").last, 0].max / runs["empty programs"]["tcp"]
    end

    def empty_hooks = Hooks.new(-> { start_tool("empty_hooks", *TRACEPOINTS) }, ->(tool) { assert_success(tool.release) })

    def rbperf_hooks(server, env = {})
      Hooks.new(-> { start_rbperf("-p", server.pid, env: env).wait_until_live }, ->(rbperf) { assert_success(rbperf.stop) }, true)
    end

    def each_socket = SOCKETS.keys.to_h { |socket| [socket, yield(socket)] }
    def socket_cost(socket) = execute(tool("socket_cost"), socket).truth

    def median_pairs_ns(contenders)
      results = interleave(contenders, TURNS_A_ROUND * rounds) do |hooks|
        hooks.while_attached { each_socket { |socket| socket_cost(socket).fetch("ns") } }
      end
      results.transform_values { |turns| each_socket { |socket| turns.map { _1[socket] }.sort[turns.size / 2] } }
    end

    def differences_ns(medians, name, socket)
      none, noisier = medians.values_at(:none, :again).map { _1[socket] }.minmax
      [none, noisier - none, medians[name][socket] - none]
    end

    # rbperf's other programs run too seldom to count.
    def runs_a_pair(hooks)
      runs = with_bpf_stats do
        hooks.while_attached do |process|
          each_socket do |socket|
            before = Usage.bpf_runs(process.pid)
            pairs = socket_cost(socket).fetch("pairs")
            (Usage.bpf_runs(process.pid) - before).fdiv(pairs).round
          end
        end
      end
      runs["tcp"].positive? ? runs : raise("no program ran on a TCP socket's hooks")
    end
  end
end
