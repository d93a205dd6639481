#pragma once

#include <cstdint>

// These limits far exceed any real model. They make a corrupt file raise an Error instead of exhausting memory or the
// stack.

namespace placelens {

inline constexpr std::int64_t kMaxNodeCount = 2'000'000; // After function inlining.
inline constexpr int kMaxCallDepth = 30;
inline constexpr int kMaxSubgraphDepth = 12; // ONNX Runtime's load time doubles with each level.
inline constexpr std::int64_t kMaxFoldedBytes = std::int64_t{8} << 30;

/// Not a model limit: a tensor of up to this size may hold a shape, axes or scales, which shape inference must read.
inline constexpr std::int64_t kMaxShapeOperandBytes = 1024;

/// Throws Error if `nodeCount` exceeds kMaxNodeCount.
void checkNodeCount(std::int64_t nodeCount);

/// Throws Error if `subgraphDepth` exceeds kMaxSubgraphDepth.
void checkSubgraphDepth(int subgraphDepth);

} // namespace placelens
