#pragma once

#include "backends/opencl/lowering.h"
#include "core/fusion/epilogue.h"
#include "core/fusion/native_ops.h"

namespace placelens::opencl {

struct OpContext
{
    const Graph& graph;        // The compute graph: float16 is upcast to float32.
    const Graph& storageGraph; // The original graph, which has the tensors' storage types.
    const GpuSetup& setup;
    std::span<const Node> steps; // Has multiple steps only for a MatMul, a Gemm or a convolution.
    const TileFailures& tileFailures;

    const Node& getNode() const { return steps.front(); }
    const Shape& getInputShape(std::size_t index) const { return graph.getShape(getNode().getInput(index)); }
    const Shape& getOutputShape() const { return graph.getShape(getNode().getOutput(0)); }
    Slot getSlot(ValueId value) const { return {value, storageGraph.getType(value).dtype}; }
    Slot getInputSlot(std::size_t index) const { return getSlot(getNode().getInput(index)); }
    Slot getOutputSlot() const { return getSlot(getNode().getOutput(0)); }
    bool hasFloatInput() const { return graph.getType(getNode().getInput(0)).dtype == DataType::Float32; }
    bool hasOneOutput() const;
    Launch makeLaunch(std::string sourceName) const;
};

/// Empty if the kernel does not support this variant of the op.
using MaybeLowered = std::optional<LoweredOp>;

MaybeLowered lowerElementWise(const OpContext& op);
MaybeLowered lowerBatchNorm(const OpContext& op);
MaybeLowered lowerRearrangement(const OpContext& op);
MaybeLowered lowerConcat(const OpContext& op);
MaybeLowered lowerPad(const OpContext& op);
MaybeLowered lowerGather(const OpContext& op);
MaybeLowered lowerReduction(const OpContext& op);
MaybeLowered lowerSoftmax(const OpContext& op);
MaybeLowered lowerLayerNorm(const OpContext& op);
MaybeLowered lowerGroupNorm(const OpContext& op);
MaybeLowered lowerPool(const OpContext& op);
MaybeLowered lowerConvolution(const OpContext& op);
MaybeLowered lowerMatMul(const OpContext& op);

bool isElementWise(const Node& node);
bool isReduction(std::string_view opType);

/// Returns the constraints that the row of `node` in element_wise.cpp declares, if any.
std::optional<OpConstraints> findElementWiseConstraints(const Node& node);

/// An operand of an element-wise kernel, with one stride for each axis of the iteration space.
struct StridedTensor
{
    Slot slot;
    Shape strides;
    std::int64_t offset = 0;
};

/// Completes a launch of map.cl over `shape`. `expression` refers to `inputs` as {0}, {1} and so on. Empty if the
/// iteration needs more loops than the kernel supports.
std::optional<Launch> makeMapLaunch(Launch launch, const Shape& shape, std::vector<StridedTensor> inputs,
                                    StridedTensor output, std::string_view expression);
MaybeLowered toLoweredOp(std::optional<Launch> launch);

/// Returns OpenCL C code that applies `activation` to `x`. The activation's parameters become arguments of `launch`.
std::string emitActivation(Launch& launch, const PostOp& activation, std::string_view x);

/// Defines EPILOGUE on `launch`. The result's channels are its rows if `isConvolution`, and otherwise its columns.
void addEpilogue(Launch& launch, const OpContext& op, const Epilogue& epilogue, bool isConvolution);

} // namespace placelens::opencl
