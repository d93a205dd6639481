#pragma once

#include <cstddef>

/// Operand indices of com.microsoft.GroupQueryAttention. If key and value are omitted, the query input is packed QKV.
namespace placelens::gqa {

inline constexpr std::size_t kQuery = 0;
inline constexpr std::size_t kKey = 1;
inline constexpr std::size_t kValue = 2;
inline constexpr std::size_t kPastKey = 3;
inline constexpr std::size_t kPastValue = 4;
inline constexpr std::size_t kSeqLensK = 5;
inline constexpr std::size_t kTotalLength = 6;
inline constexpr std::size_t kCosCache = 7;
inline constexpr std::size_t kSinCache = 8;
inline constexpr std::size_t kInputCount = 9; // Further inputs add an attention bias or a head sink.

inline constexpr std::size_t kPresentKey = 1;
inline constexpr std::size_t kPresentValue = 2;

} // namespace placelens::gqa
