#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace placelens {

template <std::integral T = std::int64_t>
constexpr T ceilDivide(std::type_identity_t<T> dividend, std::type_identity_t<T> divisor)
{
    return (dividend + divisor - 1) / divisor;
}

} // namespace placelens
