#include "backends/opencl/ops/gemm.h"
#include "backends/opencl/ops/ops.h"
#include "core/fusion/matmul.h"
#include "core/model/op_geometry.h"

#include <algorithm>
#include <utility>

namespace placelens::opencl {
namespace {

constexpr std::int64_t kMaxUncompensatedTapCount = 64;

/// The node's 2-D window. A 1-D window gets a height of 1. Empty for any other spatial rank.
std::optional<Window> find2dWindow(const OpContext& op)
{
    auto window = getSlidingWindow(op.graph, op.getNode());
    if (!op.hasFloatInput() || !window || window->inputShape.empty() || window->inputShape.size() > 2)
        return std::nullopt;
    if (window->inputShape.size() == 1) {
        for (Shape* sizes :
             {&window->inputShape, &window->outputShape, &window->kernelShape, &window->strides, &window->dilations})
            sizes->insert(sizes->begin(), 1);
        for (Shape* pads : {&window->padsBegin, &window->padsEnd})
            pads->insert(pads->begin(), 0);
    }
    return window;
}

Launch makeSlidingLaunch(const OpContext& op, std::string sourceName, const Window& window, std::int64_t rowCount)
{
    return op.makeLaunch(std::move(sourceName))
        .addTensor("planes", op.getInputSlot(0))
        .addInteger("height", window.inputShape[0])
        .addInteger("width", window.inputShape[1])
        .addInteger("outputWidth", window.outputShape[1])
        .addInteger("windowHeight", window.kernelShape[0])
        .addInteger("windowWidth", window.kernelShape[1])
        .addInteger("strideY", window.strides[0])
        .addInteger("strideX", window.strides[1])
        .addInteger("dilationY", window.dilations[0])
        .addInteger("dilationX", window.dilations[1])
        .addInteger("padTop", window.padsBegin[0])
        .addInteger("padLeft", window.padsBegin[1])
        .addInteger("padBottom", window.padsEnd[0])
        .addInteger("padRight", window.padsEnd[1])
        .splitIntoChunks(rowCount, getElementCount(window.outputShape));
}

Launch makeWindowLaunch(const OpContext& op, const Window& window)
{
    const Shape& outputShape = op.getOutputShape();
    const bool isMaxPool = op.getNode().isOp("MaxPool");
    return makeSlidingLaunch(op, "window", window, outputShape[0] * outputShape[1])
        .addInteger("multiplier", outputShape[1] / op.getInputShape(0)[1])
        .defineFlag("LONG_SUM", !isMaxPool && getElementCount(window.kernelShape) > kMaxUncompensatedTapCount)
        .defineMacro("IDENTITY", isMaxPool ? "-INFINITY" : "0.0f")
        .defineMacro("COMBINE", isMaxPool ? "LARGER" : "SUM");
}

} // namespace

MaybeLowered lowerPool(const OpContext& op)
{
    const auto window = find2dWindow(op);
    if (!window || !op.hasOneOutput())
        return std::nullopt;
    const bool countsPadding = op.getNode().attributes.getInt("count_include_pad", 0) != 0;
    const std::string_view meanExpression =
        countsPadding ? "divide(total, TAPS_WITH_PADDING)" : "divide(total, TAPS_IN_PLANE)";
    return toLoweredOp(makeWindowLaunch(op, *window)
                           .addTensor("y", op.getOutputSlot())
                           .defineMacro("TERM", "e")
                           .defineMacro("RESULT", op.getNode().isOp("MaxPool") ? "total" : meanExpression)
                           .defineMacro("EPILOGUE", ""));
}

MaybeLowered lowerConvolution(const OpContext& op)
{
    const auto window = op.getNode().isOp("Conv") ? find2dWindow(op) : std::nullopt;
    if (!window)
        return std::nullopt;
    const Shape& inputShape = op.getInputShape(0);
    const Shape& weightShape = op.getInputShape(1);
    const std::int64_t groupCount = op.getNode().attributes.getInt("group", 1);
    const Epilogue epilogue = matchEpilogue(op.graph, op.getNode(), op.steps.subspan(1));
    if (epilogue.stepCount + 1 != op.steps.size() || !hasValidConvWeights(op.graph, op.getNode()))
        return std::nullopt;
    const auto attachEpilogue = [&](Launch& launch) { addEpilogue(launch, op, epilogue, true); };

    if (groupCount > 1 && weightShape[1] == 1) {
        Launch depthwiseLaunch = makeWindowLaunch(op, *window);
        attachEpilogue(depthwiseLaunch.addTensor("weights", op.getInputSlot(1))
                           .defineMacro("TERM", "e * WEIGHT")
                           .defineMacro("RESULT", "total"));
        return toLoweredOp(depthwiseLaunch);
    }

    const std::int64_t depth = weightShape[1] * getElementCount(window->kernelShape);
    const Shape im2colShape{inputShape[0], groupCount, depth, getElementCount(window->outputShape)};
    MatrixBatch rhs{op.getInputSlot(0), StridedView(im2colShape), getElementCount(im2colShape)};
    if (!std::in_range<std::int32_t>(rhs.elementCount))
        return std::nullopt;
    LoweredOp loweredOp;
    const Shape allOnesShape{1, 1};
    if (window->kernelShape != allOnesShape || window->strides != allOnesShape ||
        window->inputShape != window->outputShape) {
        rhs.slot.location = Slot::Scratch();
        loweredOp.scratchBytes = static_cast<std::size_t>(TensorType{rhs.slot.dtype, im2colShape}.getByteSize());
        loweredOp.launches.push_back(
            makeSlidingLaunch(op, "unfold", *window, inputShape[0] * groupCount * depth).addTensor("y", rhs.slot));
    }
    const Shape filterShape{groupCount, weightShape[0] / groupCount, depth};
    const MatrixBatch lhs{op.getInputSlot(1),
                          StridedView(filterShape).broadcastTo({inputShape[0], groupCount, filterShape[1], depth})};
    loweredOp.gemmShape = computeGemmShape(lhs, rhs);
    loweredOp.tileChoice = op.setup.selectTile(*loweredOp.gemmShape, op.tileFailures);
    if (loweredOp.tileChoice.tile.usesImage)
        loweredOp.insertedOps.emplace_back("copy to an image");
    appendGemm(loweredOp, lhs, rhs, op.setup.limits, attachEpilogue);
    return loweredOp;
}

} // namespace placelens::opencl
