# frozen_string_literal: true

require_relative "site"

class RequestEdgesTest < E2E::Test
  include E2E::Site

  ODD_PAGES = %w[enumerate stream crash].to_h { ["/#{_1}", "PagesController##{_1}"] }.merge("/missing/42" => "GET /missing/*").freeze

  { puma: [1, ON_BOTH], unicorn: [2, WITH_UNICORN] }.each do |name, (workers, rubies)|
    test "#{name}: a fiber, a streamed body, an exception and a 404 are one request each, and a silent connection none",
         **rubies, ci: name == :puma && %w[debian] do
      server = start_server(send(name, "rails.ru"), workers: workers)
      assert_equal [200, 200, 500, 404], visit(ODD_PAGES, 1, clients: 1)
      warm_up(ODD_PAGES)
      recorder = record_while(server) do
        5.times do
          connect.tap { sleep 0.01 }.close
          visit(ODD_PAGES, 80)
        end
      end

      assert_requests_right recorder.profile
    end

    test "#{name}: a request that is under way when the recording starts is not counted", **rubies, ci: false do
      server = start_server(send(name, "rails.ru"), workers: workers)
      held = Thread.new { Visitor.new(keep_alive: false) { connect }.visit("/hold" => "PagesController#hold") }
      server.wait_for(/^holding$/)
      recorder = record_while(server) do
        FileUtils.touch(path("release"))
        held.join
        wait_for_requests(1)
        forget_requests
        visit(PAGES, 5)
      end

      assert_counts_right recorder.profile
    end

    test "#{name}: under record -- COMMAND, the very first requests are counted", **rubies, ci: name == :puma && %w[debian] do
      recorder = start_recorder(*DEFAULTS, "--", *send(name, "rack.ru"), env: site_env(APP: "plain"))
      wait_until_up(recorder, workers)
      visit(PLAIN, 200)
      recorder.stop("TERM")

      assert_counts_right recorder.profile
    end
  end

  test "requests keep their counts and names when the heap is compacted between them", **ON_BOTH, ci: false do
    server = start_server(puma("rails.ru"), MOUNT: "1")
    pages = PAGES.merge("/admin/users/7" => "GET /admin/users/:id", "/api/posts/7" => "GET /api/posts/:id", "/plain/7" => "GET /plain/*")
    warm_up(pages)
    recorder = record_while(server) do
      visit(pages, 50)
      server.signal("ALRM")
      server.wait_for(/^compacted$/)
      visit(pages, 50)
    end

    assert_requests_right recorder.profile
  end

  test "with --no-requests nothing is counted, and actions still label their samples", **ON_BOTH, ci: false do
    profile = record_visits(start_server(puma("rails.ru")), PAGES, 50, flags: ["--no-requests"]).profile
    in_action = profile.wall.under(/\APagesController#(work|nap)\z/)

    assert_empty profile.units.keys.grep(/request|queue|kept/)
    assert_all(in_action.where(endpoint: String), "the witness's endpoint") { |sample| sample.labels[:endpoint] == witnessed(sample) }
    assert_over 90, in_action.where(endpoint: String), of: in_action
  end
end
