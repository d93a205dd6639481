#include "tests/backends/cpu/checked_run.h"

#include "backends/cpu/cost/host_layouts.h"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace placelens::test {
namespace {

/// Generates a random graph, with fan-outs, of ops that are fused, change layout or lower to views.
class RandomGraphGenerator
{
public:
    explicit RandomGraphGenerator(unsigned seed)
        : m_generator(seed)
    {
        m_tensors.push_back({"x", {drawInteger(1, 2), drawInteger(1, 9), drawInteger(1, 6), drawInteger(1, 20)}});
        m_case.inputs = fmt::format("float[{}] x", fmt::join(m_tensors[0].shape, ","));
        m_case.outputs.clear();
        for (int opIndex = 0; opIndex < 12; ++opIndex) {
            const std::int64_t lastIndex = std::ssize(m_tensors) - 1;
            addOp(NamedTensor(m_tensors[drawInteger(0, 4) == 0 ? drawInteger(0, lastIndex) : lastIndex]));
            if (drawInteger(0, 7) == 0 && opIndex < 11)
                m_case.outputs += m_tensors.back().name + ",";
        }
        m_case.outputs += m_tensors.back().name;
    }

    const KernelCase& getCase() const { return m_case; }

private:
    struct NamedTensor
    {
        std::string name;
        Shape shape;
    };

    std::int64_t drawInteger(std::int64_t minValue, std::int64_t maxValue)
    {
        return std::uniform_int_distribution(minValue, maxValue)(m_generator);
    }

    std::string addWeight(const Shape& shape)
    {
        return m_case.weights.emplace(fmt::format("w{}", m_case.weights.size()), shape).first->first;
    }

    std::string addIntConstant(const Shape& values)
    {
        std::string name = fmt::format("c{}", m_case.body.size());
        m_case.body += fmt::format("{} = Constant<value_ints = [{}]>()\n", name, fmt::join(values, ","));
        return name;
    }

    void emitNode(const std::string& expression, const Shape& shape)
    {
        m_tensors.push_back({fmt::format("t{}", m_tensors.size()), shape});
        m_case.body += fmt::format("{} = {}\n", m_tensors.back().name, expression);
    }

    /// Returns the name of an existing tensor with the shape of `input`, or of a new weight that broadcasts to it.
    std::string chooseSecondOperand(const NamedTensor& input)
    {
        if (drawInteger(0, 1) == 0)
            return std::ranges::find(m_tensors, input.shape, &NamedTensor::shape)->name;
        Shape shape(input.shape.begin() + drawInteger(0, 3), input.shape.end());
        for (std::int64_t& dim : shape)
            dim = drawInteger(0, 1) == 0 ? 1 : dim;
        return addWeight(shape);
    }

    void addOp(const NamedTensor& input)
    {
        const std::string& x = input.name;
        Shape shape = input.shape;
        switch (drawInteger(0, 6)) {
        case 0: {
            const std::int64_t pad = drawInteger(0, 1);
            shape[1] = drawInteger(1, 20);
            emitNode(fmt::format("Conv<pads = [{0},{0},{0},{0}]>({1}, {2}, {3})", pad, x,
                                 addWeight({shape[1], input.shape[1], 2 * pad + 1, 2 * pad + 1}),
                                 addWeight({shape[1]})),
                     shape);
            break;
        }
        case 1:
            shape[3] = drawInteger(1, 20);
            emitNode(fmt::format("MatMul({}, {})", x, addWeight({input.shape[3], shape[3]})), shape);
            break;
        case 2:
            emitNode(fmt::format("{}({})", std::array{"Relu", "Tanh", "Neg", "Identity"}.at(drawInteger(0, 3)), x),
                     shape);
            break;
        case 3:
        case 4:
            emitNode(fmt::format("{}({}, {})", drawInteger(0, 2) == 0 ? "Mul" : "Add", chooseSecondOperand(input), x),
                     shape);
            break;
        default:
            addDataMovementOp(input);
        }
    }

    void addDataMovementOp(const NamedTensor& input)
    {
        const std::string& x = input.name;
        Shape shape = input.shape;
        Shape permutation{0, 1, 2, 3};
        std::ranges::shuffle(permutation, m_generator);
        const std::int64_t axis = permutation[0];
        const std::int64_t kind = drawInteger(0, 4);
        if (kind == 0) {
            shape[axis] *= 2;
            emitNode(fmt::format("Concat<axis = {0}>({1}, {1})", axis, x), shape);
        } else if (kind == 1) {
            const std::int64_t start = drawInteger(0, shape[axis] - 1);
            shape[axis] -= start;
            emitNode(fmt::format("Slice({}, {}, {}, {})", x, addIntConstant({start}), addIntConstant({999}),
                                 addIntConstant({axis})),
                     shape);
        } else {
            std::ranges::transform(permutation, shape.begin(),
                                   [&](std::int64_t sourceAxis) { return input.shape[sourceAxis]; });
            emitNode(kind == 2 ? fmt::format("Reshape({}, {})", x, addIntConstant(shape))
                               : fmt::format("Transpose<perm = [{}]>({})", fmt::join(permutation, ","), x),
                     shape);
        }
    }

    std::mt19937 m_generator;
    std::vector<NamedTensor> m_tensors;
    KernelCase m_case;
};

TEST(CpuBackendTest, MatchesOnnxRuntimeOnRandomGraphs)
{
    for (unsigned seed = 0; seed < 200; ++seed) {
        const KernelCase testCase = RandomGraphGenerator(seed).getCase();
        SCOPED_TRACE(formatGraphText(testCase.inputs, testCase.body, testCase.outputs));
        runAndVerifyOnCpu(testCase.buildGraph(), {.threadCount = 1 + static_cast<int>(seed % 2)}, 1e-4);
    }
}

TEST(CpuBackendTest, InsertsExactlyTheReordersInCostModel)
{
    std::size_t reorderCount = 0;
    for (unsigned seed = 200; seed < 300; ++seed) {
        const KernelCase testCase = RandomGraphGenerator(seed).getCase();
        SCOPED_TRACE(formatGraphText(testCase.inputs, testCase.body, testCase.outputs));
        const auto graph = testCase.buildGraph();
        const cpu::HostLayouts layouts(*graph, false);
        for (const FusedOpProfile& fusedOp :
             runAndVerifyOnCpu(graph, {.threadCount = 1, .isFusionEnabled = false}, 1e-4).fusedOps) {
            EXPECT_EQ(layouts.collectReorders(*graph, {&graph->nodes[fusedOp.anchor], 1}).size(),
                      fusedOp.insertedOps.size())
                << graph->describeNode(fusedOp.anchor);
            reorderCount += fusedOp.insertedOps.size();
        }
    }
    EXPECT_GT(reorderCount, 100);
}

} // namespace
} // namespace placelens::test
