# frozen_string_literal: true

module Bench
  # Rows of text under a header. The first column and the one called "target" are set to the left.
  class Table
    def initialize(*header) = @rows = [header]
    def row(*cells) = @rows << cells.map { |cell| (cell || "-").to_s }

    def to_s
      widths = @rows.first.each_index.map { |column| @rows.map { |cells| cells[column].to_s.size }.max }
      @rows.map do |cells|
        padded = cells.each_with_index.map do |cell, column|
          column.zero? || @rows.first[column] == "target" ? cell.ljust(widths[column]) : cell.rjust(widths[column])
        end
        "  #{padded.join("  ")}".rstrip
      end.join("\n")
    end
  end
end
