#include "backends/cpu/calibration/networks.h"

#include <algorithm>

namespace placelens::cpu {
namespace {

void addElementWiseOps(NetworkBuilder& builder, const std::string& x, const Shape& shape)
{
    for (const auto* opType :
         {"Neg", "Relu", "Sqrt", "Reciprocal", "Exp", "Log", "Tanh", "Sigmoid", "Erf", "Gelu", "Sin"})
        builder.addNode("{}({})", opType, x);
    const auto secondOperand = builder.addNode("Abs({})", x);
    const auto rowVector = builder.addFilledTensor({shape.back()}, 0.5);
    for (const auto* opType : {"Add", "Sub", "Mul", "Div"})
        builder.addNode("{}({}, {})", opType, x, builder.sampleBernoulli(0.5) ? secondOperand : rowVector);
    builder.addNode("Pow({}, {})", x, builder.addScalar(2));
    builder.addNode("Where({}, {}, {})", builder.addNode("Greater({}, {})", x, rowVector), x, secondOperand);
    builder.addNode("Cast <to = 1> ({})", builder.addNode("Cast <to = 10> ({})", x));
    const auto scale = builder.addScalar(0.01);
    builder.addNode("DequantizeLinear({}, {})", builder.addNode("QuantizeLinear({}, {})", x, scale), scale);
}

void addDataMovementOps(NetworkBuilder& builder, const std::string& x, const Shape& shape)
{
    builder.addNode("Transpose <perm = [0, 2, 1, 3]> ({})", x);
    builder.addNode("Transpose <perm = [0, 1, 3, 2]> ({})", x);
    builder.addNode("Concat <axis = {0}> ({1}, {1})", builder.sampleChoice({1, 2, 3}), x);
    builder.addNode("Slice({}, {}, {}, {})", x, builder.addInt64Constant({0}),
                    builder.addInt64Constant({shape.back() / 2}), builder.addInt64Constant({3}));
    builder.addNode("Expand({}, {})", x, builder.addInt64Constant({2, 1, 1, 1}));
    builder.addNode("Pad({}, {})", x, builder.addInt64Constant({0, 0, 1, 1, 0, 0, 1, 1}));
    builder.addNode("Gather <axis = 1> ({}, {})", x, builder.addInt64Constant({1, 0}));
    builder.addNode("GatherElements <axis = 3> ({}, {})", x, builder.addInput("int64", shape));
    builder.addNode("Reshape({}, {})", x, builder.addInt64Constant({-1, shape.back()}));
}

} // namespace

std::string addMemoryBoundOps(NetworkBuilder& builder, std::int64_t elementCount)
{
    const auto columnCount = builder.sampleSize(16, std::min<std::int64_t>(elementCount / 4, 1024), 8);
    const auto planeCount = builder.sampleSize(2, 16);
    const Shape shape = {1, planeCount, std::max<std::int64_t>(1, elementCount / columnCount / planeCount),
                         columnCount};
    const auto x = builder.addNode("Sigmoid({})", builder.addInput("float", shape));
    addElementWiseOps(builder, x, shape);
    addDataMovementOps(builder, x, shape);

    const auto lastAxis = builder.addInt64Constant({-1});
    for (const auto* opType : {"ReduceMean", "ReduceSum", "ReduceMax", "CumSum"})
        builder.addNode("{}({}, {})", opType, x, lastAxis);
    builder.addNode("Hardmax({})", x);
    builder.addNode("LayerNormalization({0}, {1}, {1})", x, builder.addFilledTensor({columnCount}, 0.5));
    builder.addNode("MatMul({}, {})", x,
                    builder.addInput("float", {1, planeCount, columnCount, builder.sampleSize(16, 128)}));
    return builder.addNode("Softmax({})", x);
}

} // namespace placelens::cpu
