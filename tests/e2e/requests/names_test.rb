# frozen_string_literal: true

require_relative "site"

class RequestNamesTest < E2E::Test
  include E2E::Site

  ID = "90210777"
  ADDRESS = "kim@example.com"
  QUERY = "opensesame"
  # The right name for each path of each application, without its method.
  ROUTES = {
    "sinatra" => { "/" => "/", "/users/#{ID}?#{QUERY}" => "/users/:id", "/files/#{ID}/#{ADDRESS}" => "/files/*",
                   "/users/#{ID}/letters/#{ADDRESS}" => "/users/:id/letters/:address", "/missing/#{ADDRESS}" => "/missing/*" },
    "grape" => { "/status?#{QUERY}" => "/status", "/posts/#{ID}" => "/posts/:id" },
    "plain" => { "/users/#{ID}/orders" => "/users/*", "/invite/#{ADDRESS}" => "/invite/*", "/search?#{QUERY}" => "/search" }
  }.freeze
  MOUNTS = { "sinatra" => "/admin", "grape" => "/api", "plain" => "/plain" }.freeze
  MOUNTED = MOUNTS.flat_map { |app, at| ROUTES[app].map { |page, route| [at + page, "GET #{at}#{route}".chomp("/")] } }.to_h.freeze
  PERSON = "/people/#{ID}?#{QUERY}".freeze

  ROUTES.each do |app, routes|
    test "the requests of a #{app} application are named, in its middleware too", **ON_BOTH, ci: false do
      assert_named routes.transform_values { |route| "GET #{route}" }, "rack.ru", APP: app
    end
  end

  test "under Rack::URLMap, a name has its mount point", **ON_BOTH, ci: %w[debian] do
    assert_named MOUNTED, "rack.ru", APP: "map"
  end

  test "so it has in Rails, whose own requests go by their actions", **ON_BOTH do
    assert_named MOUNTED.merge(PERSON => "PagesController#work"), "rails.ru", MOUNT: "1"
  end

  { "datadog" => "PagesController#work", "opentelemetry" => "GET /people/:id" }.each do |tracer, root|
    test "under #{tracer}, counts and samples go by the root span, unless that has no route", **ON_TODAY, ci: false do
      profile = assert_named(MOUNTED.merge(PERSON => root), "rails.ru", MOUNT: "1", TRACER: tracer)

      refute_empty profile.wall.under("Toll#collect").where(endpoint: "GET /admin/users/:id", span_id: String)
    end
  end

  private

  def assert_named(pages, rackup, **env)
    recorder = record_while(start_server(puma(rackup), TOLL: "1", **env)) { visit(pages, 8) }

    recorder.profile.tap do |profile|
      assert_counts_right profile
      assert_samples_named profile
      refute_empty profile.wall.under("Toll#collect")
      assert_empty profile.wall.values_of(:endpoint).compact - pages.values
      assert_private recorder, ID, ADDRESS, QUERY
    end
  end
end
