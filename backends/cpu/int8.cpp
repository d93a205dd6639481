#include "backends/cpu/int8.h"

namespace placelens::cpu {

void bindConstantCopy(DnnlPrimitive& primitive, int argumentId, const Tensor& values, const Shape& shape)
{
    const auto desc = makeDnnlDesc({values.getDataType(), shape});
    primitive.bindConstant(argumentId, packWeights(desc, values.ensureAligned().getBytes().data(), desc));
}

void bindZeroPoint(DnnlPrimitive& primitive, int argumentId, std::int32_t zeroPoint)
{
    bindConstantCopy(primitive, DNNL_ARG_ATTR_ZERO_POINTS | argumentId,
                     Tensor::fromVector(DataType::Int32, {1}, std::vector{zeroPoint}), {1});
}

} // namespace placelens::cpu
