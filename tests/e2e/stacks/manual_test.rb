# frozen_string_literal: true

require_relative "../helper"

class StacksManualTest < E2E::Test
  test "the manual's table has the versions that the tests install", on: :debian do
    rows = File.read("#{E2E::ROOT}/docs/stacks.md").scan(/^\| [\w ]+ \| `([\w-]+)` \|([^|]*)\|([^|]*)\|/)

    refute_empty rows
    rows.each do |name, today, older|
      assert_equal (pinned("today", name) || pinned("clients", name)).to_s, today.strip, name
      assert_equal %w[otel-1.1 otel-1.5].map { pinned(_1, name) }.join(", "), older.strip, name if name.start_with?("opentelemetry")
    end
  end

  private

  def pinned(gemfile, name) = File.read("#{E2E::ROOT}/tests/gems/#{gemfile}.gemfile")[/^gem "#{name}", "(.*)"/, 1]
end
