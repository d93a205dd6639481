#include "backends/cpu/formats.h"
#include "backends/cpu/kernel_factory.h"
#include "core/base/error.h"

#include <utility>

// TOSA's integer MUL: ⌊(a·b + 2^(shift − 1)) / 2^shift⌋. Cases that TOSA leaves unpredictable throw an Error.

namespace placelens::cpu {
namespace {

std::int32_t multiplyAndShift(std::int64_t a, std::int64_t b, int shift)
{
    if (shift == 0)
        return static_cast<std::int32_t>(a * b);
    // Shift twice, because adding the rounding term (up to 2^62) first could overflow.
    const std::int64_t result = (((a * b) >> (shift - 1)) + 1) >> 1;
    if (!std::in_range<std::int32_t>(result))
        throw Error("{} × {} shifted by {} does not fit int32. Use a larger shift.", a, b, shift);
    return static_cast<std::int32_t>(result);
}

Shape computeBroadcastStrides(const Shape& shape)
{
    Shape strides = computeRowMajorStrides(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        strides[axis] = shape[axis] == 1 ? 0 : strides[axis];
    return strides;
}

template <typename T>
struct ShiftedMul
{
    Shape shape;
    Shape aStrides;
    Shape bStrides;

    void operator()(const Frame& frame) const
    {
        const int shift{*frame.inputs[2].as<std::int8_t>()};
        if (shift < 0 || shift > 63)
            throw Error("input 'shift' is {}; expected a value from 0 to 63.", shift);
        if (shift != 0 && sizeof(T) < sizeof(std::int32_t))
            throw Error("input 'shift' is {} for int{} operands, but only int32 operands can be shifted. "
                        "Cast the operands to int32.",
                        shift, 8 * sizeof(T));
        multiplyAlongAxis(0, frame.inputs[0].as<T>(), frame.inputs[1].as<T>(), shift,
                          frame.outputs[0].as<std::int32_t>());
    }

    /// Returns the end of the range written to `result`.
    std::int32_t* multiplyAlongAxis(std::size_t axis, const T* a, const T* b, int shift, std::int32_t* result) const
    {
        if (axis == shape.size()) {
            *result = multiplyAndShift(*a, *b, shift);
            return result + 1;
        }
        for (std::int64_t i = 0; i < shape[axis]; ++i)
            result = multiplyAlongAxis(axis + 1, a + i * aStrides[axis], b + i * bStrides[axis], shift, result);
        return result;
    }
};

bool supportsShiftedMul(const Graph& /*graph*/, const Node& /*node*/)
{
    return true;
}

Kernel makeShiftedMul(const KernelContext& context, const Node& node)
{
    const Graph& graph = context.graph;
    const auto makeTypedKernel = [&]<typename T>(T /*tag*/) {
        return Kernel{"cpu:shifted_mul",
                      {{node.getInput(0)}, {node.getInput(1)}, {node.getInput(2)}},
                      {{node.getOutput(0)}},
                      ShiftedMul<T>{graph.getShape(node.getOutput(0)),
                                    computeBroadcastStrides(graph.getShape(node.getInput(0))),
                                    computeBroadcastStrides(graph.getShape(node.getInput(1)))}};
    };
    const DataType operandType = graph.getType(node.getInput(0)).dtype;
    if (operandType == DataType::Int8)
        return makeTypedKernel(std::int8_t{});
    return operandType == DataType::Int16 ? makeTypedKernel(std::int16_t{}) : makeTypedKernel(std::int32_t{});
}

} // namespace

extern const CpuOp kShiftedMul{supportsShiftedMul, makeShiftedMul};

} // namespace placelens::cpu
