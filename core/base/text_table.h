#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace placelens {

/// A column-aligned table for terminal output. Cells are escaped with escapeUnprintable.
class TextTable
{
public:
    enum class Alignment : std::uint8_t { Left, Right };

    struct Column
    {
        std::string title;
        Alignment alignment = Alignment::Left;
        /// Longer cells are elided on the left, since names usually differ in their suffix.
        std::size_t maxWidth = std::numeric_limits<std::size_t>::max();
    };

    explicit TextTable(std::vector<Column> columns);

    /// If `cells` has fewer entries than there are columns, the remaining cells are empty.
    void addRow(const std::vector<std::string>& cells);

    /// Omits columns whose cells are all empty, and the header row if all titles are empty.
    std::string render(std::size_t indent = 0) const;

private:
    std::vector<Column> m_columns;
    std::vector<std::vector<std::string>> m_rows;
};

} // namespace placelens
