#include "backends/cpu/dnnl_epilogue.h"

#include "backends/cpu/parallel_gemm.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace placelens::cpu {
namespace {

/// Empty unless oneDNN's implementation of `op` propagates NaN, as those with a final multiplication by x do.
std::optional<dnnl::algorithm> findDnnlAlgorithm(const PostOp& op)
{
    using enum dnnl::algorithm;
    switch (op.kind) {
    case Pointwise::Linear:
        return eltwise_linear;
    case Pointwise::LeakyRelu:
        return op.alpha != 0 ? std::optional(eltwise_relu) : std::nullopt;
    case Pointwise::HardSwish:
        return eltwise_hardswish;
    case Pointwise::Swish:
        return eltwise_swish;
    case Pointwise::GeluErf:
        return eltwise_gelu_erf;
    case Pointwise::GeluTanh:
        return eltwise_gelu_tanh;
    case Pointwise::Add:
        return op.alpha == 1 ? std::optional(binary_add) : std::nullopt;
    case Pointwise::Mul:
        return binary_mul;
    case Pointwise::Clip:
    case Pointwise::HardSigmoid:
    case Pointwise::Sigmoid:
    case Pointwise::Tanh:
    case Pointwise::DivByScalar:
        return std::nullopt;
    }
    std::unreachable();
}

void applyPostOpsInParallel(std::span<const BoundPostOp> postOps, float* result, Extent extent)
{
    constexpr std::int64_t kFloatsPerBlock = 4096; // A block stays in the L1 cache across post-ops.
    const std::int64_t rowsPerBlock = ceilDivide(kFloatsPerBlock, extent.columnCount);
    parallelFor(extent.rowCount, extent.columnCount, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t row = begin; row < end; row += rowsPerBlock)
            applyPostOps(postOps, {result, extent.columnCount},
                         {row, 0, {std::min(rowsPerBlock, end - row), extent.columnCount}});
    });
}

} // namespace

DnnlEpilogue::DnnlEpilogue(const KernelContext& context, std::span<const PostOp> postOps, const Shape& shape,
                           bool channelsLast)
    : m_shape(shape)
{
    dnnl::post_ops dnnlPostOps;
    for (const PostOp& op : postOps) {
        const auto algorithm = findDnnlAlgorithm(op);
        if (!algorithm || !m_trailingOps.empty()) {
            m_trailingOps.push_back(op);
            continue;
        }
        if (op.operand == kNoValue) {
            dnnlPostOps.append_eltwise(*algorithm, op.alpha, op.beta);
            continue;
        }
        Shape dims = op.variesByRow ? shape : Shape(shape.size(), 1);
        dims[1] = op.variesByChannel ? shape[1] : 1;
        const HostFormat format{channelsLast && op.variesByRow, context.getCurrentOperand(op.operand).format.bf16};
        m_arguments.push_back({DNNL_ARG_ATTR_MULTIPLE_POST_OP(dnnlPostOps.len()) | DNNL_ARG_SRC_1,
                               makeDnnlFloatDesc(dims, format),
                               {.value = op.operand, .format = format}});
        dnnlPostOps.append_binary(*algorithm, m_arguments.back().desc);
    }
    m_attributes.set_post_ops(dnnlPostOps);
}

bool DnnlEpilogue::allowsBf16Result() const
{
    return m_trailingOps.empty() || (m_trailingOps.size() == 1 && m_trailingOps.front().kind == Pointwise::Clip);
}

Kernel DnnlEpilogue::makeKernel(const KernelContext& context, DnnlPrimitive primitive, std::vector<Operand> inputs,
                                const Operand& result) const
{
    for (const Argument& argument : m_arguments) {
        primitive.declareArgument(argument.id, argument.desc);
        inputs.push_back(argument.operand);
    }
    primitive.declareArgument(DNNL_ARG_DST, makeDnnlFloatDesc(m_shape, result.format));
    Kernel kernel = primitive.toKernel(std::move(inputs), {result});
    if (m_trailingOps.empty())
        return kernel;

    const std::int64_t elementCount = getElementCount(m_shape);
    if (result.format.bf16) {
        kernel.run = [runPrimitive = std::move(kernel.run), clip = m_trailingOps.front(),
                      elementCount](const Frame& frame) {
            runPrimitive(frame);
            auto* values = frame.outputs[0].as<std::uint16_t>();
            parallelFor(elementCount, 1, [&](std::int64_t begin, std::int64_t end) {
                clipBf16({values + begin, values + end}, clip.alpha, clip.beta);
            });
        };
        return kernel;
    }

    const std::size_t primitiveInputCount = kernel.inputs.size();
    const std::int64_t channelCount = m_shape[1];
    GemmEpilogue trailingEpilogue(context, m_trailingOps, channelCount, result.format, kernel);
    // If no post-op has an operand, a row can span several pixels; `channelCount` alone may not fill a vector.
    const std::int64_t columnCount = kernel.inputs.size() == primitiveInputCount && m_shape.size() > 3
                                         ? channelCount * m_shape.back()
                                         : channelCount;
    kernel.run = [runPrimitive = std::move(kernel.run), trailingEpilogue, primitiveInputCount,
                  extent = Extent{elementCount / columnCount, columnCount}](const Frame& frame) mutable {
        runPrimitive({frame.inputs.first(primitiveInputCount), frame.outputs, frame.scratch});
        applyPostOpsInParallel(trailingEpilogue.bind(frame), frame.outputs[0].as<float>(), extent);
    };
    return kernel;
}

} // namespace placelens::cpu
