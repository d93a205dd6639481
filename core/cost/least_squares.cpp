#include "core/cost/least_squares.h"

#include "core/base/log.h"

#include <Eigen/Cholesky>
#include <unsupported/Eigen/NNLS>

#include <cmath>

namespace placelens {
namespace {

// These three constants are relative to columns of unit norm, and each must be much larger than the next.
constexpr double kPenaltyPerTermIndex = 1e-10; // An L1 penalty, which breaks ties between collinear terms.
constexpr double kRidgePenalty = 1e-12;        // Keeps the Gram matrix positive definite.
constexpr double kGradientTolerance = 1e-13;

constexpr Eigen::Index kMaxIterationsPerTerm = 30;

/// Returns the Gram matrix of the weighted rows [terms, value].
Eigen::MatrixXd computeGramMatrix(std::span<const Observation> observations)
{
    const Eigen::Index termCount = std::ssize(observations.front().terms);
    Eigen::MatrixXd columns(termCount + 1, std::ssize(observations));
    for (Eigen::Index index = 0; const auto& [terms, value, weight] : observations) {
        columns.col(index) << Eigen::VectorXd::Map(terms.data(), termCount), value;
        columns.col(index++) *= std::sqrt(weight);
    }
    return columns * columns.transpose();
}

} // namespace

LeastSquaresFit fitNonNegativeLeastSquares(std::span<const Observation> observations)
{
    const Eigen::Index termCount = std::ssize(observations.front().terms);
    Eigen::MatrixXd gramMatrix = computeGramMatrix(observations);

    // Terms differ by many orders of magnitude, and the solver's tolerance is absolute.
    const Eigen::VectorXd norms = (gramMatrix.diagonal().array() > 0).select(gramMatrix.diagonal().cwiseSqrt(), 1.0);
    gramMatrix.array() /= (norms * norms.transpose()).array();
    gramMatrix.diagonal().array() += kRidgePenalty;
    Eigen::VectorXd moments = gramMatrix.col(termCount).head(termCount);
    for (Eigen::Index index = 0; index < termCount; ++index)
        moments(index) -= kPenaltyPerTermIndex * static_cast<double>(index);

    // With gram = LLᵀ, the square system Lᵀx = L⁻¹·moments has the same normal equations as the observations.
    const Eigen::LLT<Eigen::MatrixXd> cholesky(gramMatrix.topLeftCorner(termCount, termCount));
    LeastSquaresFit fit{std::vector<double>(observations.front().terms.size())};
    if (gramMatrix.allFinite() && cholesky.info() == Eigen::Success) {
        Eigen::NNLS<Eigen::MatrixXd> solver(cholesky.matrixU(), kMaxIterationsPerTerm * termCount, kGradientTolerance);
        // At the iteration limit, the solver returns its last feasible iterate.
        const Eigen::VectorXd solution = solver.solve(cholesky.matrixL().solve(moments)).cwiseMax(0.0);
        const Eigen::VectorXd coefficients = norms(termCount) * solution.cwiseQuotient(norms.head(termCount));
        if (coefficients.allFinite())
            fit = {{coefficients.begin(), coefficients.end()}, solver.info() == Eigen::Success};
    }
    if (!fit.hasConverged)
        logWarning("The least-squares fit of {} terms to {} observations did not converge", termCount,
                   observations.size());
    return fit;
}

} // namespace placelens
