#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace placelens {

/// Returns the enumerator called `name`. `names` must be in enumerator order.
template <typename Enum, std::size_t Count>
std::optional<Enum> findEnumByName(const std::array<std::string_view, Count>& names, std::string_view name)
{
    const auto it = std::ranges::find(names, name);
    if (it == names.end())
        return std::nullopt;
    return static_cast<Enum>(it - names.begin());
}

} // namespace placelens
