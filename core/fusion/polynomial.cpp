#include "core/fusion/polynomial.h"

#include "core/fusion/fusion_set.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <cmath>

namespace placelens {
namespace {

constexpr int kMaxExpansionDepth = 6;
constexpr std::size_t kMaxTermCount = 8;

Polynomial addPolynomials(Polynomial lhs, const Polynomial& rhs, double sign)
{
    for (const auto& [monomial, coefficient] : rhs)
        lhs[monomial] += sign * coefficient;
    return lhs;
}

/// Empty if a factor would cancel: x / x is not 1 where x is zero, infinite or NaN.
std::optional<Polynomial> multiplyPolynomials(const Polynomial& lhs, const Polynomial& rhs)
{
    Polynomial product;
    for (const auto& [lhsMonomial, lhsCoefficient] : lhs) {
        for (const auto& [rhsMonomial, rhsCoefficient] : rhs) {
            Monomial monomial = lhsMonomial;
            for (const auto& [value, power] : rhsMonomial) {
                if (monomial[value] * power < 0)
                    return std::nullopt;
                monomial[value] += power;
            }
            product[monomial] += lhsCoefficient * rhsCoefficient;
        }
    }
    return product;
}

/// Empty unless `base` is a single term and `exponent` is a non-zero integer in [-3, 3].
std::optional<Polynomial> raiseToPower(const Polynomial& base, double exponent)
{
    if (base.size() != 1 || exponent != std::round(exponent) || exponent == 0 || std::abs(exponent) > 3)
        return std::nullopt;
    Monomial monomial = base.begin()->first;
    for (auto& [value, power] : monomial)
        power *= static_cast<int>(exponent);
    return Polynomial{{monomial, std::pow(base.begin()->second, exponent)}};
}

class PolynomialExpander
{
public:
    PolynomialExpander(const Graph& graph, const std::set<ValueId>& variables)
        : m_graph(graph)
        , m_variables(variables)
    {}

    Expansion expandValue(ValueId value, int depth) const
    {
        if (const auto scalar = m_graph.getScalar(value))
            return {.polynomial = {{Monomial(), *scalar}}};
        const Node* node = findRuntimeProducer(m_graph, value);
        const bool hasSoleConsumer = depth == 0 || m_graph.findSoleConsumer(value);
        if (node && hasSoleConsumer && depth < kMaxExpansionDepth && !m_variables.contains(value)) {
            std::set<NodeId> nodes{getNodeId(m_graph, *node)};
            const auto polynomial = expandNode(*node, depth, nodes);
            if (polynomial && polynomial->size() <= kMaxTermCount)
                return {*polynomial, nodes};
        }
        return {.polynomial = {{Monomial{{value, 1}}, 1.0}}};
    }

private:
    std::optional<Polynomial> expandNode(const Node& node, int depth, std::set<NodeId>& nodes) const
    {
        const auto expandOperand = [&](std::size_t index) {
            Expansion expansion = expandValue(node.getInput(index), depth + 1);
            nodes.merge(expansion.nodes);
            return expansion.polynomial;
        };
        if (!m_graph.isStatic(node))
            return std::nullopt;
        if (node.isOp("Add") || node.isOp("Sub"))
            return addPolynomials(expandOperand(0), expandOperand(1), node.isOp("Add") ? 1 : -1);
        if (node.isOp("Mul"))
            return multiplyPolynomials(expandOperand(0), expandOperand(1));
        if (node.isOp("Div"))
            return raiseToPower(expandOperand(1), -1).and_then([&](const auto& inverse) {
                return multiplyPolynomials(expandOperand(0), inverse);
            });
        if (node.isOp("Reciprocal"))
            return raiseToPower(expandOperand(0), -1);
        if (node.isOp("Pow"))
            return m_graph.getScalar(node.getInput(1)).and_then([&](double exponent) {
                return raiseToPower(expandOperand(0), exponent);
            });
        if (isView(m_graph, node) && m_graph.getType(node.getInput(0)) == m_graph.getType(node.getOutput(0)))
            return expandOperand(0);
        return std::nullopt;
    }

    const Graph& m_graph;
    const std::set<ValueId>& m_variables;
};

} // namespace

Expansion expandPolynomial(const Graph& graph, ValueId root, const std::set<ValueId>& variables)
{
    return PolynomialExpander(graph, variables).expandValue(root, 0);
}

bool isNearlyEqual(const Polynomial& actual, const Polynomial& expected, DataType type)
{
    const double halfPrecisionTolerance = type == DataType::BFloat16 ? 1e-2 : 2e-3;
    const double tolerance = getBitWidth(type) < 32 ? halfPrecisionTolerance : 2e-5;
    return std::ranges::equal(actual, expected, [&](const auto& term, const auto& expectedTerm) {
        return term.first == expectedTerm.first &&
               std::abs(term.second - expectedTerm.second) <= tolerance * std::abs(expectedTerm.second);
    });
}

} // namespace placelens
