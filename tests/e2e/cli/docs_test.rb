# frozen_string_literal: true

require_relative "../helper"

class DocsTest < E2E::Test
  test "every message that the troubleshooting page quotes is in the source", on: :debian do
    source = Dir["#{E2E::ROOT}/{user,features}/**/*.[ch]"].map { |file| read(file).gsub(/"\s+"/, "") }.join
    tables = read("docs/troubleshooting.md").scan(/^\| Message \|.*\n((?:\|.*\n)+)/).join
    messages = tables.lines.flat_map { |row| row.split("|")[1].scan(/`([^`]+)`/).flatten }

    assert_operator messages.size, :>, 40
    assert_empty(messages.reject { |message| source.match?(/#{message.split("…").map { Regexp.escape(_1) }.join("%.{1,12}?")}/) })
  end

  test "every link in the manual leads to a file and a heading", on: :debian do
    pages = Dir.glob("{,docs/}*.md", base: E2E::ROOT)
    broken = pages.flat_map do |page|
      prose(page).scan(/\]\(((?!\w+:)[^)\s]+)\)/).flatten.reject { |link| leads_somewhere?(page, link) }.map { "#{page}: #{_1}" }
    end

    assert_empty broken
    assert_empty(pages.grep(/\Adocs/).map { File.basename(_1) } - ["README.md", *read("docs/README.md").scan(/\(([\w-]+\.md)/).flatten],
                 "pages that the index leaves out")
  end

  private

  def read(file) = File.read(File.expand_path(file, E2E::ROOT), encoding: "UTF-8")
  def prose(page) = read(page).gsub(/^```.*?^```/m, "")

  def leads_somewhere?(page, link)
    file, anchor = link.split("#")
    target = file.empty? ? page : File.join(File.dirname(page), file)
    return false unless File.exist?(File.join(E2E::ROOT, target))

    !anchor || prose(target).scan(/^#+ (.*)/).any? { |(title)| title.downcase.gsub(/[^\w -]/, "").tr(" ", "-") == anchor }
  end
end
