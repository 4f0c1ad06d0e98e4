# frozen_string_literal: true

require_relative "../helper"

class EndpointsTest < E2E::Test
  include E2E::Endpoints
  include E2E::Shop

  test "the shop's endpoints have their own times, and blame names both sides", on: ["debian", "debian-13", *RUBIES], ci: false, only: HAS_RAILS do
    puma = start_shop(workload("shop_endpoints.ru"))
    profile = record_shop(puma, "-F", 4999) do
      load_shop(8, "all")
      E2E.wait_until("the last requests") { JSON.parse(get("/requests")).all? { |worker| worker["requests"].zero? } }
    end
    busy = profile.ticks.where(endpoint: String).by(:endpoint).select { |_, ticks| ticks >= 1000 }.keys

    assert_endpoints_right profile, inside: "ActionController::Metal#dispatch"
    assert_operator busy.size, :>=, 2
    assert_endpoint_times profile, *busy
    assert_seconds witnessed_times["InventoryController#stock"]["wall_s"],
                   profile.wall.under(WITNESS).where(endpoint: "InventoryController#stock"), percent: 10
    assert_all(profile.cpu.under(/\A_app_views_products/), "its action") { |sample| sample.labels[:endpoint] == "ProductsController#index" }
    assert_blame_names_both_sides profile
  end

  test "Debian's Sidekiq has its jobs' own times, and an ActiveJob or a mail its own name", on: :debian, ci: false do
    sidekiq = start_sidekiq
    recorder = start_recording("-p", sidekiq.pid)
    sidekiq.go
    sidekiq.wait_until_done
    assert_success recorder.stop
    jobs = witnessed_times.keys

    assert_equal %w[BatchJob Billing::ReceiptJob InvoiceJob UserMailer#welcome], jobs.sort
    assert_endpoints_right recorder.profile, inside: /Job#perform\z/
    assert_endpoint_times recorder.profile, *jobs
  end

  test "actions and jobs are named however they are called, or not at all", on: :waits do
    run = attach("rails_shapes.rb", 2.4, env: gems_env) # a major collection before a class is first named is 13 ms with no label

    run.truth["endpoints"].each do |name, endpoint|
      samples = run.profile.wall.under("Case.#{name}").under("Object#work")
      assert_empty samples.values_of(:endpoint) - [endpoint, nil], name
      assert_over 90, samples.where(endpoint: endpoint), of: samples
    end
    assert_seconds run.profile.seconds, run.profile.wall.thread("sleeper").where(endpoint: "StreamsController#show"), percent: 1
  end

  test "an action that --max-frames cuts out does not leave its name to a job", on: :debian do
    run = attach("rails_shapes.rb", 0.8, flags: %w[--max-frames 80])
    nested = run.profile.wall.under("ActiveJob::Execution#perform_now").under("[truncated]")

    assert_equal [nil], nested.values_of(:endpoint)
    assert_operator run.profile.stat("unknown_endpoints"), :>, 0
  end

  test "under YJIT too", since: "3.3" do
    run = attach("rails_shapes.rb", 2.4, env: gems_env.merge("RUBYOPT" => "--yjit --yjit-call-threshold=1") { |_, *both| both.join(" ") })

    run.truth["endpoints"].each do |name, endpoint|
      samples = run.profile.wall.under("Case.#{name}").under("Object#work")
      assert_empty samples.values_of(:endpoint) - [endpoint, nil], name
      assert_over 90, samples.where(endpoint: endpoint), of: samples
    end
  end

  test "--endpoint-frame makes a method an endpoint, inside an action too", on: :debian do
    frames = ["Case.mailer", "ActiveJob::Execution#perform_now", "Nothing#here"]
    run = attach("rails_shapes.rb", 0.5, flags: frames.flat_map { |frame| ["--endpoint-frame", frame] })

    frames.first(2).each { |frame| assert_equal [frame], run.profile.wall.under(frame).values_of(:endpoint) }
    refute_empty run.profile.wall.under("Case.string").where(endpoint: "Admin::UsersController#show")
    assert_equal ["Nothing#here"], run.recorder.stderr.scan(/no sample has the frame '(.*)'/).flatten
  end

  test "--no-endpoints leaves them out", on: :debian do
    assert_equal [nil], attach("rails_shapes.rb", 0.1, flags: ["--no-endpoints"]).profile.wall.values_of(:endpoint)
  end

  test "--endpoint-frame needs a class and a method", on: :debian do
    ["price", "#price", "Shop#", ""].each do |frame|
      assert_refused rbperf("record", "--endpoint-frame", frame, "--", "true"), /--endpoint-frame/, fix: /Shop#price/, status: 2
    end
  end

  private

  def assert_blame_names_both_sides(profile)
    lock = profile.lock_blame.under("OrdersController#charge_card")
    hog = profile.gvl_blame.under("RecommendationsController#similarity")

    assert_over 99, lock.where(endpoint: "OrdersController#checkout", victim_endpoint: "OrdersController#checkout"), of: lock
    assert_over 99, hog.where(endpoint: "RecommendationsController#score"), of: hog
    profile.wall.state("gvl_wait").by(:endpoint).first(3).each do |victim, ns|
      assert_seconds ns / 1e9, profile.gvl_blame.where(victim_endpoint: victim), percent: 10
    end
  end

  def start_sidekiq
    start(*gem_command("sidekiq", "-c", 4, "-r", workload("sidekiq_jobs.rb")),
          as: E2E::Target, env: { "REDIS_URL" => start_redis, "JOBS" => "50" }).tap(&:ruby_pid)
  end
end
