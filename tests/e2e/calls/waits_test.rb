# frozen_string_literal: true

require_relative "calls"

class SocketWaitsTest < E2E::Test
  include E2E::Calls

  %i[tcp unix].each do |over|
    test "a wait on a #{over} socket has its peer, and one on a pipe or a child has none", **ON_BOTH, ci: over == :tcp && :newest do
      server, = start_dependencies(%w[socket], over: over)
      recording = record_script("script.rb", "wait_elsewhere", 2, 1)
      waits = recording.profile.wall.under("SocketCalls#wait_elsewhere").state(/\A(io|wait)\z/)
      on_socket = waits.under("SocketCalls#wait")
      elsewhere = waits.not_under("SocketCalls#wait")

      assert_equal({ ["other", server[:peer]] => 4 }, sums(recording.calls, "count") { _1.values_at("dependency", "peer") })
      assert_seconds recording.ledger.sum { _1["server_s"] }, on_socket.where(dependency: "other", peer: server[:peer]), percent: 5
      [/\AIO#read\z/, /#system\z/].each { |method| refute_empty elsewhere.under(method) }
      assert_all(elsewhere, "no dependency and no peer") { |sample| sample.labels.slice(:dependency, :peer).empty? }
    end
  end

  test "a known client's wait has its dependency and peer", **ON_BOTH, ci: false do
    start_dependencies(%w[postgresql mysql2 trilogy redis redis-client slow-dalli http https])
    recording = record_script("delays.rb", 4)

    sums(recording.ledger, "server_s") { _1.values_at("dependency", "peer") }.each do |(dependency, peer), seconds|
      assert_seconds seconds, recording.profile.wall.state("io").where(dependency: dependency, peer: peer), percent: 5
    end
  end
end
