#pragma once

#include "backends/cpu/simd/matrix.h"

// Row-wise transformer ops: normalization and rotary embedding.

namespace placelens::cpu {

struct RowNorm
{
    std::int64_t columnCount = 1;
    float epsilon = 0;
    bool subtractsMean = true; // False for RMSNormalization.
    bool hasBf16Output = false;
    const float* scale = nullptr;
    const float* bias = nullptr; // May be null.
};

struct RowStatistics
{
    float mean = 0;
    float inverseStdDev = 0;
};

RowStatistics normalizeRow(const RowNorm& norm, const float* input, void* output);

/// Computes x·cos + concat(−x₂, x₁)·sin, where x₁ and x₂ are the halves of `x`.
void rotateRow(const float* x, const float* cos, const float* sin, float* output, std::int64_t columnCount);

/// Computes the rotation of rotateRow() on 2 × `pairCount` columns, with one angle per pair.
void rotateHalves(const float* x, const float* cos, const float* sin, float* output, std::int64_t pairCount);

} // namespace placelens::cpu
