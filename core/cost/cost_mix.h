#pragma once

#include "core/cost/cost_table.h"

namespace placelens {

/// The weighted mean of cost tables for the same nodes and fusions at different shapes. A plan's cost is linear in
/// these costs, so the optimal plan for the mean is optimal for the workload.
class CostMix
{
public:
    /// `weight` must be positive.
    void add(const CostTable& costs, double weight);
    const CostTable& getMean() const { return m_mean; }

private:
    CostTable m_mean;
    double m_totalWeight = 0;
};

} // namespace placelens
