#include "core/model/extension_ops.h"

#include <fmt/format.h>
#include <onnx/defs/schema.h>
#include <onnx/defs/shape_inference.h>

#include <mutex>

namespace placelens {
namespace {

void inferShiftedMul(onnx::InferenceContext& context)
{
    onnx::updateOutputElemType(context, 0, onnx::TensorProto::INT32);
    if (!onnx::hasNInputShapes(context, 3))
        return;
    const auto& lhsShape = onnx::getInputShape(context, 0);
    const auto& rhsShape = onnx::getInputShape(context, 1);
    const auto& shiftShape = onnx::getInputShape(context, 2);
    if (lhsShape.dim_size() != rhsShape.dim_size())
        throw std::invalid_argument(fmt::format("inputs A and B have ranks {} and {}; expected the same rank",
                                                lhsShape.dim_size(), rhsShape.dim_size()));
    if (shiftShape.dim_size() != 1 || shiftShape.dim(0).dim_value() != 1)
        throw std::invalid_argument("input 'shift' must have shape [1]");
    onnx::bidirectionalBroadcastShapeInference(lhsShape, rhsShape, *onnx::getOutputShape(context, 0));
}

void registerSchemas()
{
    const std::string domain(kExtensionDomain);
    onnx::OpSchemaRegistry::DomainToVersionRange::Instance().AddDomainToVersion(domain, 1, 1);
    onnx::OpSchema shiftedMul("ShiftedMul", __FILE__, __LINE__);
    shiftedMul.SetDomain(domain)
        .SinceVersion(1)
        .Input(0, "A", "", "T")
        .Input(1, "B", "", "T")
        .Input(2, "shift", "", "tensor(int8)")
        .Output(0, "C", "", "tensor(int32)")
        .TypeConstraint("T", {"tensor(int8)", "tensor(int16)", "tensor(int32)"}, "")
        .TypeAndShapeInferenceFunction(inferShiftedMul);
    onnx::RegisterSchema(std::move(shiftedMul));
}

} // namespace

void registerExtensionOps()
{
    static std::once_flag onceFlag;
    std::call_once(onceFlag, registerSchemas);
}

} // namespace placelens
