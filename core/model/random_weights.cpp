#include "core/model/random_weights.h"

#include "core/base/error.h"
#include "core/model/limits.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace placelens {
namespace {

template <typename Element, typename Generator>
Tensor generateTensor(const TensorType& type, Generator generator)
{
    std::vector<Element> values(static_cast<std::size_t>(type.getByteSize()) / sizeof(Element));
    std::ranges::generate(values, [&] { return static_cast<Element>(generator()); });
    return Tensor::fromVector(type.dtype, type.shape.value(), std::move(values));
}

} // namespace

Tensor makeRandomWeight(const std::string& name, const TensorType& type)
{

    std::seed_seq seed(name.begin(), name.end());
    std::minstd_rand rng(seed);

    // A vector may be a variance or a scale, so its values are positive. A matrix is scaled to preserve input variance.
    const Shape& shape = type.shape.value();
    const auto fanIn = static_cast<float>(shape.size() < 2 ? 1 : getElementCount(std::span(shape).subspan(1)));
    const float bound = std::sqrt(3 / std::max(fanIn, 1.0F));
    auto distribution =
        fanIn > 1 ? std::uniform_real_distribution(-bound, bound) : std::uniform_real_distribution(0.5F, 1.0F);
    const auto sampleFloat = [&] { return distribution(rng); };

    switch (type.dtype) {
    case DataType::Float16:
        return generateTensor<_Float16>(type, sampleFloat);
    case DataType::BFloat16:
        return generateTensor<__bf16>(type, sampleFloat);
    case DataType::Float32:
        return generateTensor<float>(type, sampleFloat);
    case DataType::Float64:
        return generateTensor<double>(type, sampleFloat);
    default:
        break;
    }
    if (getBitWidth(type.dtype) <= 8 && type.dtype != DataType::Bool) {
        // The float8 types encode infinities and NaNs with their largest exponents, so clear the top exponent bit.
        const unsigned bitMask = isFloatingPoint(type.dtype) ? 0xBFU : 0xFFU;
        return generateTensor<std::uint8_t>(type, [&] { return (rng() >> 8U) & bitMask; });
    }
    if (type.getByteSize() <= kMaxShapeOperandBytes)
        throw Error("the missing weight '{}' holds shapes or indices, which cannot be randomized. Put the weights "
                    "file in the model directory.",
                    name);
    return generateTensor<std::uint8_t>(type, [] { return 0; }); // Zero is a valid index into any table.
}

} // namespace placelens
