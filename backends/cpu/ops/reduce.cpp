#include "backends/cpu/formats.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/pointwise.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace placelens::cpu {
namespace {

/// The input viewed as outerSize × reducedSize × innerSize. The middle axis is reduced.
struct ReductionDims
{
    std::int64_t outerSize = 1;
    std::int64_t reducedSize = 1;
    std::int64_t innerSize = 1;
};

/// Returns one pass for each group of reduced axes that are adjacent in memory, innermost group first.
std::vector<ReductionDims> planReductionPasses(const Graph& graph, const Node& node, HostFormat format)
{
    const std::vector<std::size_t> axes = findReductionAxes(graph, node).value();
    const Shape& shape = graph.getShape(node.getInput(0));
    std::vector<ReductionDims> passes{{.outerSize = getElementCount(shape)}};
    std::int64_t outerSize = getElementCount(shape);
    std::int64_t innerSize = 1;
    for (const std::int64_t axis : getAxisOrder(shape.size(), format.channelsLast) | std::views::reverse) {
        outerSize /= shape[axis];
        if (shape[axis] == 1 || !std::ranges::contains(axes, static_cast<std::size_t>(axis))) {
            innerSize *= shape[axis];
            continue;
        }
        if (passes.back().reducedSize > 1 && passes.back().innerSize != innerSize)
            passes.emplace_back();
        passes.back() = {outerSize, passes.back().reducedSize * shape[axis], innerSize};
    }
    return passes;
}

constexpr std::int64_t kMaxReducedColumns = 1024;

/// Reduces `extent.rowCount` rows of at most kMaxReducedColumns columns into `result`. Pairwise reduction limits the
/// rounding error of a sum.
void reduceRows(Arithmetic op, SourceMatrix rows, float* result, Extent extent)
{
    constexpr std::int64_t kMaxSequentialRows = 64;
    if (extent.rowCount <= kMaxSequentialRows) {
        std::copy_n(rows.data, extent.columnCount, result);
        applyArithmetic(op, {result, 0}, rows.getSubmatrix(1, 0), {result, 0},
                        {extent.rowCount - 1, extent.columnCount});
        return;
    }
    const std::int64_t halfRowCount = extent.rowCount / 2;
    alignas(64) std::array<float, kMaxReducedColumns> secondHalf;
    reduceRows(op, rows, result, {halfRowCount, extent.columnCount});
    reduceRows(op, rows.getSubmatrix(halfRowCount, 0), secondHalf.data(),
               {extent.rowCount - halfRowCount, extent.columnCount});
    applyArithmetic(op, {result}, {secondHalf.data()}, {result}, {1, extent.columnCount});
}

/// Reduces the contiguous `row` to at most 64 partial results, then reduces the partial results pairwise.
float reduceRow(Arithmetic op, const float* row, std::int64_t length)
{
    std::array<float, 64> partialResults{};
    std::int64_t partialCount = std::min(length, std::ssize(partialResults));
    reduceRows(op, {row, partialCount}, partialResults.data(), {length / partialCount, partialCount});
    applyArithmetic(op, {partialResults.data()}, {row + length - length % partialCount}, {partialResults.data()},
                    {1, length % partialCount});
    for (; partialCount > 1; partialCount -= partialCount / 2)
        applyArithmetic(op, {partialResults.data()}, {partialResults.data() + partialCount - partialCount / 2},
                        {partialResults.data()}, {1, partialCount / 2});
    return partialResults[0];
}

void reduceRange(Arithmetic op, const ReductionDims& dims, const float* input, float* result, std::int64_t begin,
                 std::int64_t end)
{
    while (begin < end) {
        const std::int64_t columnCount =
            std::min({end - begin, dims.innerSize - begin % dims.innerSize, kMaxReducedColumns});
        const float* firstElement =
            input + begin / dims.innerSize * dims.reducedSize * dims.innerSize + begin % dims.innerSize;
        if (dims.innerSize == 1)
            result[begin] = reduceRow(op, firstElement, dims.reducedSize);
        else
            reduceRows(op, {firstElement, dims.innerSize}, result + begin, {dims.reducedSize, columnCount});
        begin += columnCount;
    }
}

bool supportsReduction(const Graph& graph, const Node& node)
{
    return graph.getType(node.getInput(0)).dtype == DataType::Float32 && findReductionAxes(graph, node);
}

Kernel makeReduction(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    Operand input = asFloat32(context, node.getInput(0));
    input.format.channelsLast &= isSpatialReduction(graph, node);
    const std::vector<ReductionDims> passes = planReductionPasses(graph, node, input.format);
    std::size_t scratchBytes = 0;
    for (const ReductionDims& pass : std::span(passes).first(passes.size() - 1))
        scratchBytes += static_cast<std::size_t>(pass.outerSize * pass.innerSize) * sizeof(float);

    Arithmetic op = node.opType.contains("Max") ? Arithmetic::Max : Arithmetic::Add;
    if (node.isOp("ReduceMin"))
        op = Arithmetic::Min;
    const bool isMean = node.isOp("ReduceMean") || node.isOp("GlobalAveragePool");
    const std::int64_t resultCount = passes.back().outerSize * passes.back().innerSize;
    const std::int64_t termCount = graph.getType(input.value).getElementCount() / resultCount;
    const auto runKernel = [=, divisor = static_cast<float>(termCount)](const Frame& frame) {
        const float* source = frame.inputs[0].as<float>();
        auto* scratch = frame.scratch.as<float>();
        for (const ReductionDims& pass : passes) {
            const bool isLastPass = &pass == &passes.back();
            float* result = isLastPass ? frame.outputs[0].as<float>() : scratch;
            parallelFor(pass.outerSize * pass.innerSize, pass.reducedSize, [&](std::int64_t begin, std::int64_t end) {
                reduceRange(op, pass, source, result, begin, end);
                if (isMean && isLastPass)
                    applyPointwise({Pointwise::DivByScalar, divisor}, {result + begin}, {}, {result + begin},
                                   {1, end - begin});
            });
            source = result;
            scratch = result + pass.outerSize * pass.innerSize;
        }
    };
    return {"cpu:reduce", {input}, {{node.getOutput(0)}}, runKernel, scratchBytes};
}

} // namespace

extern const CpuOp kReduction{supportsReduction, makeReduction};

} // namespace placelens::cpu
