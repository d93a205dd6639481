#pragma once

#include "core/model/graph.h"

#include <map>
#include <set>

namespace placelens {

/// A product of values, each raised to a non-zero integer power.
using Monomial = std::map<ValueId, int>;

/// Maps each monomial to its coefficient. The form is canonical under commutativity and associativity.
using Polynomial = std::map<Monomial, double>;

/// The polynomial that the element-wise `nodes` compute.
struct Expansion
{
    Polynomial polynomial;
    std::set<NodeId> nodes;
};

/// Expands `root` into a polynomial whose leaves are `variables`, values with several consumers, and outputs of
/// non-arithmetic ops. The expansion depth is bounded.
Expansion expandPolynomial(const Graph& graph, ValueId root, const std::set<ValueId>& variables = {});

/// Whether `actual` and `expected` have the same terms, with coefficients equal within the rounding error of `type`.
bool isNearlyEqual(const Polynomial& actual, const Polynomial& expected, DataType type);

} // namespace placelens
