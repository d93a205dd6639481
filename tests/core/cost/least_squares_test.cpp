#include "core/cost/least_squares.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

namespace placelens {
namespace {

double computeSquaredError(const std::vector<Observation>& observations, const std::vector<double>& coefficients)
{
    double error = 0;
    for (const auto& [terms, value, weight] : observations)
        error += weight * std::pow(std::inner_product(terms.begin(), terms.end(), coefficients.begin(), -value), 2);
    return error;
}

/// Solves the unconstrained normal equations of the terms in `termMask` by Gauss-Jordan elimination. The other terms,
/// and linearly dependent ones, get the coefficient 0.
std::vector<double> solveForTermSubset(const std::vector<Observation>& observations, unsigned termMask)
{
    const std::size_t termCount = observations.front().terms.size();
    std::vector system(termCount, std::vector<double>(termCount + 1));
    for (const auto& [terms, value, weight] : observations) {
        for (std::size_t row = 0; row < termCount; ++row) {
            for (std::size_t column = 0; column < termCount; ++column)
                system[row][column] += weight * terms[row] * terms[column];
            system[row][termCount] += weight * terms[row] * value;
        }
    }
    const auto originalSystem = system;
    std::vector<std::size_t> pivots;
    for (std::size_t pivot = 0; pivot < termCount; ++pivot) {
        if ((termMask >> pivot & 1U) == 0 || system[pivot][pivot] <= 1e-10 * originalSystem[pivot][pivot])
            continue;
        pivots.push_back(pivot);
        for (std::size_t row = 0; row < termCount; ++row) {
            const double factor = row == pivot ? 0 : system[row][pivot] / system[pivot][pivot];
            for (std::size_t column = 0; column <= termCount; ++column)
                system[row][column] -= factor * system[pivot][column];
        }
    }
    std::vector<double> coefficients(termCount);
    for (const std::size_t pivot : pivots)
        coefficients[pivot] = system[pivot][termCount] / system[pivot][pivot];
    return coefficients;
}

double findMinErrorByBruteForce(const std::vector<Observation>& observations)
{
    double minError = std::numeric_limits<double>::infinity();
    for (unsigned termMask = 0; termMask < 1U << observations.front().terms.size(); ++termMask) {
        if (const auto coefficients = solveForTermSubset(observations, termMask); std::ranges::min(coefficients) >= 0)
            minError = std::min(minError, computeSquaredError(observations, coefficients));
    }
    return minError;
}

TEST(LeastSquaresTest, MatchesBruteForceWithBadlyScaledZeroAndCollinearTerms)
{
    std::mt19937 generator(1);
    const auto drawUniform = [&] { return std::uniform_real_distribution(0.0, 1.0)(generator); };
    for (std::size_t trial = 0; trial < 100; ++trial) {
        std::vector<Observation> observations(1 + trial % 20); // The first few have fewer rows than terms.
        for (Observation& observation : observations) {
            const double flops = 1e12 * drawUniform();
            observation = {{1, flops, 0, 1e-6 * drawUniform(), flops / 3, 1e4 * drawUniform()},
                           10 * drawUniform(),
                           0.1 + drawUniform()};
        }
        const LeastSquaresFit fit = fitNonNegativeLeastSquares(observations);
        SCOPED_TRACE(trial);
        EXPECT_TRUE(fit.hasConverged);
        EXPECT_THAT(fit.coefficients, testing::Each(testing::Ge(0.0)));
        EXPECT_NEAR(computeSquaredError(observations, fit.coefficients), findMinErrorByBruteForce(observations),
                    1e-8 * computeSquaredError(observations, std::vector<double>(fit.coefficients.size())));
    }
}

TEST(LeastSquaresTest, RecoversCoefficientsAndClampsNegativeCoefficientToZero)
{
    using testing::DoubleNear;
    EXPECT_THAT(fitNonNegativeLeastSquares(std::vector<Observation>{{{1, 1, 0}, 5}, {{1, 2, 0}, 8}, {{1, 3, 0}, 11}})
                    .coefficients,
                testing::ElementsAre(DoubleNear(2, 1e-6), DoubleNear(3, 1e-6), 0));
    EXPECT_THAT(fitNonNegativeLeastSquares(std::vector<Observation>{{{1, 1}, 1}, {{1, 2}, 4}}).coefficients,
                testing::ElementsAre(0, DoubleNear(1.8, 1e-6)));
}

TEST(LeastSquaresTest, PrefersFirstOfCollinearTerms)
{
    EXPECT_THAT(fitNonNegativeLeastSquares(std::vector<Observation>{{{1, 1e6}, 2}, {{2, 2e6}, 4}}).coefficients,
                testing::ElementsAre(testing::DoubleNear(2, 1e-6), 0));
}

TEST(LeastSquaresTest, ReportsOverflowAndReturnsFiniteCoefficients)
{
    const LeastSquaresFit fit = fitNonNegativeLeastSquares(std::vector<Observation>{{{1, 1e300}, 1}, {{1, 2}, 3}});
    EXPECT_FALSE(fit.hasConverged);
    EXPECT_THAT(fit.coefficients, testing::ElementsAre(0, 0));
}

} // namespace
} // namespace placelens
