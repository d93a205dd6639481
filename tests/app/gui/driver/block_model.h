#pragma once

#include <QString>

namespace placelens::test {

inline constexpr int kOpsPerBlock = 10;

/// Writes a model of `blockCount` small attention blocks ("/layer.0", "/layer.1", ...) that all consume one mask.
/// The only symbolic dimension is "seq".
QString writeBlockModel(int blockCount);

} // namespace placelens::test
