#pragma once

#include "backends/cpu/simd/matrix.h"

// Statistics for the per-channel normalization ops.

namespace placelens::cpu {

struct Moments
{
    double sampleCount = 0;
    double mean = 0;
    double squaredDeviations = 0; // The sum of (x − mean)².

    double getVariance() const { return squaredDeviations / sampleCount; }

    /// Uses the parallel variance update of Chan, Golub and LeVeque, which avoids catastrophic cancellation.
    void merge(const Moments& otherMoments)
    {
        const double difference = otherMoments.mean - mean;
        const double weight = otherMoments.sampleCount / (sampleCount + otherMoments.sampleCount);
        squaredDeviations += otherMoments.squaredDeviations + difference * difference * sampleCount * weight;
        mean += difference * weight;
        sampleCount += otherMoments.sampleCount;
    }
};

Moments computeRowMoments(const float* row, std::int64_t columnCount);

/// Stores one element of `moments` for each column.
void computeColumnMoments(SourceMatrix input, Extent extent, Moments* moments);

/// Computes output = (input − mean)·factor + bias. `mean`, `factor` and `bias` have column strides of 0 or 1.
void applyChannelAffine(SourceMatrix input, SourceMatrix mean, SourceMatrix factor, SourceMatrix bias,
                        TargetMatrix output, Extent extent);

} // namespace placelens::cpu
