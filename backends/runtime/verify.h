#pragma once

#include "backends/runtime/kernel_cache.h"
#include "core/placement/plan.h"
#include "core/profile/profile.h"

#include <span>

namespace placelens {

inline constexpr double kBf16Tolerance = 2e-1;

/// Non-finite elements are reported separately, so that they do not mask the error of the others.
struct TensorDifference
{
    /// The maximum absolute difference of finite elements, relative to the maximum finite magnitude in `expected`.
    double relativeError = 0;
    std::int64_t nonFiniteCount = 0;    // Elements that are finite in `expected`, but not in `actual`.
    bool hasUnmatchedNonFinite = false; // A NaN or an infinity in `expected` has another value in `actual`.
};

/// The tensors must have the same element count, and types that Tensor::toDoubles() supports.
TensorDifference computeDifference(const Tensor& actual, const Tensor& expected);

/// Returns TensorDifference::relativeError, or infinity if the types or shapes differ, or if NaNs and infinities do not
/// match element by element.
double computeRelativeError(const Tensor& actual, const Tensor& expected);

/// The tolerance for the element types and the quantization of `fusedOp`, on a backend that computes in f32.
double getModelTolerance(const Graph& graph, const FusedOp& fusedOp);

/// The tolerance for the number formats of `fusedOp`, excluding quantization.
double getRoundingTolerance(KernelCache& kernels, const FusedOp& fusedOp);

bool hasQuantizedActivations(const Graph& graph, const FusedOp& fusedOp);

/// The tolerance for a run of `plan`, determined by its lowest-precision arithmetic.
double computePlanTolerance(KernelCache& kernels, const Plan& plan);

/// Compares each element of `outputs` with the outputs of `referenceRuntime`.
Verification verifyOutputs(const ReferenceRuntime& referenceRuntime, const Graph& graph, std::span<const Tensor> inputs,
                           std::span<const Tensor> outputs, double tolerance, std::vector<std::string>& assumptions);

} // namespace placelens
