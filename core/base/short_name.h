#pragma once

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

namespace placelens {

/// A name of at most `Capacity` bytes, stored inline so that it is as cheap to copy and compare as an enumerator.
/// Unlike an enumeration, the set of names is open: a provider declares its names as constants.
template <std::size_t Capacity>
class ShortName
{
public:
    static constexpr bool isValid(std::string_view name)
    {
        return !name.empty() && name.size() <= Capacity && !name.contains('\0');
    }

    constexpr explicit ShortName(std::string_view name)
    {
        if (!isValid(name))
            throw std::length_error("A ShortName is empty or exceeds its capacity");
        std::ranges::copy(name, m_characters.begin());
    }

    std::string getName() const { return {m_characters.begin(), std::ranges::find(m_characters, '\0')}; }

    constexpr auto operator<=>(const ShortName&) const = default;

private:
    std::array<char, Capacity> m_characters{};
};

template <std::size_t Capacity>
std::string toString(const ShortName<Capacity>& name)
{
    return name.getName();
}

} // namespace placelens
