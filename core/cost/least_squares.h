#pragma once

#include <span>
#include <vector>

namespace placelens {

/// One row of a regression: `value` is modeled as the dot product of `terms` and the coefficients.
struct Observation
{
    std::vector<double> terms;
    double value = 0;
    double weight = 1; // Multiplies the squared error.
};

struct LeastSquaresFit
{
    std::vector<double> coefficients; // Finite and non-negative, even without convergence.
    bool hasConverged = false;
};

/// Weighted non-negative least squares. A term that is always 0 gets the coefficient 0, and of collinear terms, the
/// first is preferred. `observations` must be non-empty, and all must have the same number of terms.
LeastSquaresFit fitNonNegativeLeastSquares(std::span<const Observation> observations);

} // namespace placelens
