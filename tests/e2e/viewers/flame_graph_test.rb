# frozen_string_literal: true

require_relative "viewing"
require_relative "../report/reporting"

class FlameGraphTest < E2E::Test
  include Reporting
  include Viewing

  # Another tool's profile, with no labels, files or times.
  STACKS = "main;parse;scan 50\nmain;parse 10\nmain;render;render;scan 20\nmain;render;escape 12\nidle 8\n"

  test "boxes have their values, and zoom, search and the inverted view follow the mouse", on: :debian do
    on_page(write("tool.folded", STACKS)) do
      assert_equal ["parse", "60, 60.0% of all; self 10"], box_at(2, 0.59)
      assert_equal ["render", "32, 32.0% of all; self 0"], box_at(2, 0.61)
      assert_empty box_at(2, 0.93)
      refute browser.visible?("#selectors select")

      browser.click(FLAME, flame_point(2, 0.7))
      assert_equal %w[main render render escape], ([[1, 0.99], [2, 0.01], [3, 0.61], [3, 0.64]].map { |at| box_at(*at).first })
      browser.click("#unzoom")
      assert_equal "parse", box_at(2, 0.01).first

      browser.click("#search")
      browser.type("SCAN")
      assert_equal "70, 70.0%", browser.text("#matched")
      assert_equal ["match", nil], ([3, 2].map { |row| colour_at(FLAME, flame_point(row, 0.4), among: %w[match]) })

      browser.click("#inverted")
      assert_equal ["scan", "70, 70.0% of all"], box_at(1, 0.1)
      assert_equal ["render", "20, 20.0% of all"], box_at(2, 0.6)
    end
  end

  test "the keyboard moves, zooms, searches and changes the view", on: :debian do
    on_page(write("tool.folded", STACKS)) do
      browser.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
      assert_equal %w[render render], [chosen_box.first, box_at(2, 0.01).first]
      browser.press("Escape", "ArrowUp")
      assert_equal %w[main parse], [chosen_box.first, box_at(2, 0.01).first]

      { "/^(render|idle)$/" => "40, 40.0%", "/(/" => "Not a valid regexp", "(" => "No match", "escape" => "12, 12.0%" }.each do |text, answer|
        browser.press("2", "/")
        browser.type(text)
        assert_equal answer, browser.text("#matched")
        browser.press("Enter", "Tab")
      end
      assert_equal "escape", chosen_box.first

      browser.press("4")
      assert_match(/--timeline/, browser.text("#timeline"))
      browser.press("?")
      assert browser.visible?("#keys")
    end
  end

  test "the method table counts a recursive method once, and sorts by each column", on: :debian do
    on_page(write("tool.folded", STACKS)) do
      browser.click("#tab-methods")
      assert_equal ["70 70.0%", "70 70.0%", "scan"], method_rows.first.first(3)
      assert_includes method_rows.map { |row| row.first(3) }, ["0 0.0%", "32 32.0%", "render"]

      [[2, %w[main scan parse render escape idle]], [2, %w[idle escape render parse scan main]],
       [3, %w[escape idle main parse render scan]]].each do |column, order|
        browser.click("#methods th:nth-child(#{column}) button")
        assert_equal order, (method_rows.map { |row| row[2] })
      end
      browser.click("#method-rows button")
      browser.click("#method-rows tr.line button")
      assert_equal ["escape", "12, 12.0% of all; self 12"], chosen_box
    end
  end

  test "the method table shortens a path, also inside an eval's name", on: :debian do
    file = build do |builder|
      spend builder, 2, "Made#up@(eval at /srv/shop/lib/maker.rb:6):1"
      spend builder, 1, "Plain#one@/srv/shop/lib/plain.rb:2"
    end

    on_page(file) do
      browser.click("#tab-methods")
      assert_equal ["(eval at shop/lib/maker.rb:6):1", "shop/lib/plain.rb:2"], method_rows.map(&:last)
    end
  end

  test "a recording has its summary, types, selectors, colours and hot lines, in light and dark", on: :debian do
    run = attach("gvl_turns.rb", 0.4)
    profile = run.profile

    on_page(run.recorder.output) do
      assert_shows profile.cpu, chosen_box.last
      browser.choose("#type", "wall")
      assert_shows profile.wall, chosen_box.last
      browser.choose("[name=state]", "gvl_wait")
      assert_shows profile.wall.state("gvl_wait"), chosen_box.last
      browser.choose("[name=thread_name]", "victim")
      assert_shows profile.wall.state("gvl_wait").thread("victim"), chosen_box.last
      browser.click("#clear")

      browser.choose("#type", "cpu")
      browser.choose("[name=thread_name]", "second")
      assert_origins_and_folding
      assert_hot_lines profile.cpu.thread("second")
      browser.click("#tab-summary")
      assert_includes browser.text("#summary"), "Workload.burn"
    end
  end

  test "an endpoint can be chosen, and the address brings the choice back", on: :debian do
    run = attach("rails_shapes.rb", 0.2)
    streams = run.profile.wall.where(endpoint: "StreamsController#show")

    on_page(run.recorder.output, "--type", "wall") do
      browser.choose("[name=endpoint]", "StreamsController#show")
      assert_shows streams, chosen_box.last
    end
    browser.visit("#{convert(run.recorder.output, "copy.html", "--type", "wall")}#{browser.evaluate("location.hash")}")
    assert_shows streams, chosen_box.last
  end

  test "a finding leads to its cause", on: :debian do
    run = attach("lock_blame.rb", 1)

    on_page(run.recorder.output) do
      browser.click("#findings li:nth-child(#{browser.texts("#findings li").index { |title| title.match?(/Mutex|Monitor|lock/) } + 1}) button")
      assert_shows run.profile.lock_blame, chosen_box.last
    end
  end

  test "a stop's finding leads to the stopped time", on: :debian do
    file = build do |builder|
      spend builder, 5, "Shop#buy@/app/shop.rb:1"
      spend builder, 3, "Shop#buy@/app/shop.rb:1", state: "stopped"
    end

    on_page(file) do
      browser.click("#findings li button")
      assert_shows E2E::Profile.new(file).wall.state("stopped"), chosen_box.last
    end
  end

  test "awkward names stay text", on: :debian do
    run = attach("awkward_names.rb", 0.3, flags: %w[--timeline])
    escapes = { "\n" => '\n', "\t" => '\t' }

    on_page(run.recorder.output) do
      assert_includes browser.text("[name=thread_name]"), run.truth["thread"].gsub(/[\n\t]/, escapes)
      browser.press("3")
      run.truth["path_by_method"].each do |name, file|
        shown = browser.evaluate("[...document.querySelectorAll('#method-rows tr')].map((row) => [row.cells[2].innerText, row.cells[3].firstChild.title])")
        assert_includes shown, (["Odd##{name}", "#{file}:1"].map { |text| text.gsub(/[\n\t]/, escapes) })
      end
      browser.press("4", "ArrowRight")
      2.times { browser.press("ArrowDown", "ArrowRight") unless browser.text("#segment").include?("<&>") } # past Ruby's timer thread
      assert_includes browser.text("#segment"), '"<&>"'
    end
  end

  test "markup in a name cannot end the page's data", on: :debian do
    names = ["</script><script>alert(1)</script>", "<!--<script>", "<img src=x onerror=alert(1)>", "@DATA@", "__proto__"]

    on_page(write("tool.folded", "#{names.join(";")} 1\n")) do
      assert_equal names, ((1..names.size).map { |row| box_at(row, 0.5).first })
    end
  end

  test "a comparison shows what grew, shrank, came and went", on: :debian do
    before = write("before.folded", "main;grown 10\nmain;same 20\nmain;gone 30\nmain;shrunk 40\n")
    after = write("after.folded", "main;grown 65\nmain;same 20\nmain;new 5\nmain;shrunk 10\n")

    on_page([before, after], command: "diff") do
      shares = [0.3, 0.6, 0.8, 0.95, 0.99]
      assert_equal [["grown", "10 before, 65 after: +55 (+550.0%)"], ["shrunk", "40 before, 10 after: -30 (-75.0%)"],
                    ["same", "20 before, 20 after: 0 (0.0%)"], ["gone", "30 before, 0 after: -30 (gone)"],
                    ["new", "0 before, 5 after: +5 (new)"]], (shares.map { |share| box_at(2, share) })
      assert_equal %w[slower faster same faster slower],
                   (shares.map { |share| colour_at(FLAME, flame_point(2, share), among: %w[slower faster same]) })
      browser.press("3")
      assert_equal ["+55 (+550.0%)", "+55 (+550.0%)", "10", "65", "grown"], method_rows.first.first(5)
    end
  end

  private

  def assert_origins_and_folding
    names = -> { (1..8).map { |row| box_at(row, 0.3).first } }
    colours = lambda do
      %w[Relay.call Hog#late].map { |name| colour_at(FLAME, flame_point(names.call.index(name) + 1, 0.3), among: %w[app gem core]) }
    end
    background = -> { browser.evaluate("getComputedStyle(document.body).backgroundColor")[/\d+/].to_i }

    assert_equal %w[Relay.call Relay.pass Relay.deliver Hog#late], names.call.grep(/Relay|Hog/)
    browser.click("#folded")
    assert_equal %w[Relay.call Hog#late], names.call.grep(/Relay|Hog/)
    { "dark" => 0..60, "light" => 200..255 }.each do |scheme, brightness|
      browser.prefer(scheme)
      E2E.wait_until("a #{scheme} page", limit: 10) { brightness.cover?(background.call) }
      browser.settle
      assert_equal %w[gem app], colours.call
    end
  end

  def assert_hot_lines(samples)
    leaf = samples.by { |sample| sample.leaf.name if sample.leaf.line.positive? }.keys.compact.first
    line, = samples.leaf(leaf).by { |sample| sample.leaf.line }.first

    browser.click("#tab-methods")
    index = method_rows.index { |row| row[2] == leaf }
    assert_shows samples.leaf(leaf), method_rows[index][0]
    assert_shows samples.under(leaf), method_rows[index][1]
    assert_match(/\.rb:#{line}\z/, method_rows[index][3])
    browser.click("#method-rows tr:nth-child(#{index + 1}) button")
    assert_shows samples.leaf(leaf).select { |sample| sample.leaf.line == line }, method_rows[index + 1][0]
  end
end
