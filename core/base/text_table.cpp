#include "core/base/text_table.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace placelens {
namespace {

bool isCodePointStart(char byte)
{
    return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U;
}

std::size_t countCodePoints(std::string_view text)
{
    return static_cast<std::size_t>(std::ranges::count_if(text, isCodePointStart));
}

std::string elideLeft(std::string text, std::size_t maxWidth)
{
    if (countCodePoints(text) <= maxWidth)
        return text;
    std::size_t startOffset = text.size();
    for (std::size_t codePointCount = 1; codePointCount < maxWidth;)
        codePointCount += isCodePointStart(text[--startOffset]) ? 1U : 0U;
    return "…" + text.substr(startOffset);
}

} // namespace

TextTable::TextTable(std::vector<Column> columns)
    : m_columns(std::move(columns))
{}

void TextTable::addRow(const std::vector<std::string>& cells)
{
    std::vector<std::string>& row = m_rows.emplace_back(m_columns.size());
    for (std::size_t columnIndex = 0; columnIndex < cells.size(); ++columnIndex)
        row.at(columnIndex) = elideLeft(escapeUnprintable(cells[columnIndex]), m_columns[columnIndex].maxWidth);
}

std::string TextTable::render(std::size_t indent) const
{
    std::vector<std::string> titles;
    std::vector<std::size_t> widths;
    for (const Column& column : m_columns) {
        std::size_t width = 0;
        for (const auto& row : m_rows)
            width = std::max(width, countCodePoints(row[titles.size()]));
        titles.push_back(escapeUnprintable(column.title));
        widths.push_back(width == 0 ? 0 : std::max(width, countCodePoints(titles.back())));
    }

    std::string text;
    const auto addLine = [&](const std::vector<std::string>& cells) {
        std::string line(indent, ' ');
        for (std::size_t column = 0; column < cells.size(); ++column) {
            if (widths[column] > 0 && m_columns[column].alignment == Alignment::Right)
                line += fmt::format("{:>{}}  ", cells[column], widths[column]);
            else if (widths[column] > 0)
                line += fmt::format("{:<{}}  ", cells[column], widths[column]);
        }
        if (const std::size_t lastIndex = line.find_last_not_of(' '); lastIndex != std::string::npos)
            text.append(line, 0, lastIndex + 1).push_back('\n');
    };
    addLine(titles);
    std::ranges::for_each(m_rows, addLine);
    return text;
}

} // namespace placelens
