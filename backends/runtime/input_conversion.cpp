#include "backends/runtime/input_conversion.h"

#include "core/base/error.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <map>

namespace placelens {
namespace {

/// Represents every value of every element type exactly.
using ExactValue = long double;
static_assert(std::numeric_limits<ExactValue>::digits >= 64);

struct ElementCodec
{
    ExactValue (*loadElement)(const std::byte*);
    /// Stores a rounded or clamped value if `value` is not representable.
    void (*storeElement)(ExactValue value, std::byte*);
};

/// A 16-bit float converts through `Intermediate`.
template <typename T, typename Intermediate = T>
ElementCodec makeElementCodec()
{
    const auto loadElement = [](const std::byte* source) {
        T element;
        std::memcpy(&element, source, sizeof(T));
        return static_cast<ExactValue>(static_cast<Intermediate>(element));
    };
    const auto storeElement = [](ExactValue value, std::byte* destination) {
        if constexpr (std::integral<T>)
            value = std::fmin(std::fmax(value, std::numeric_limits<T>::min()), std::numeric_limits<T>::max());
        const auto element = static_cast<T>(static_cast<Intermediate>(value));
        std::memcpy(destination, &element, sizeof(T));
    };
    return {loadElement, storeElement};
}

} // namespace

Tensor convertInput(const Tensor& tensor, DataType dtype)
{
    using enum DataType;
    static const std::map<DataType, ElementCodec> codecs = {
        {Bool, makeElementCodec<bool>()},
        {Int8, makeElementCodec<std::int8_t>()},
        {UInt8, makeElementCodec<std::uint8_t>()},
        {Int16, makeElementCodec<std::int16_t>()},
        {UInt16, makeElementCodec<std::uint16_t>()},
        {Int32, makeElementCodec<std::int32_t>()},
        {UInt32, makeElementCodec<std::uint32_t>()},
        {Int64, makeElementCodec<std::int64_t>()},
        {UInt64, makeElementCodec<std::uint64_t>()},
        {Float16, makeElementCodec<_Float16, double>()},
        {BFloat16, makeElementCodec<__bf16, double>()},
        {Float32, makeElementCodec<float>()},
        {Float64, makeElementCodec<double>()},
    };
    if (!codecs.contains(tensor.getDataType()) || !codecs.contains(dtype))
        throw Error("there is no conversion from {} to {}", toString(tensor.getDataType()), toString(dtype));
    // A boolean in a file may have any byte value.
    const ElementCodec sourceCodec = codecs.at(tensor.getDataType() == Bool ? UInt8 : tensor.getDataType());
    const ElementCodec destinationCodec = codecs.at(dtype);
    const bool allowsRounding = isFloatingPoint(tensor.getDataType()) && isFloatingPoint(dtype);
    const auto sourceSize = static_cast<std::size_t>(getBitWidth(tensor.getDataType()) / 8);
    const auto destinationSize = static_cast<std::size_t>(getBitWidth(dtype) / 8);

    const std::size_t elementCount = tensor.getBytes().size() / sourceSize;
    std::vector<std::byte> bytes(elementCount * destinationSize);
    for (std::size_t index = 0; index < elementCount; ++index) {
        const ExactValue value = sourceCodec.loadElement(&tensor.getBytes()[index * sourceSize]);
        destinationCodec.storeElement(value, &bytes[index * destinationSize]);
        const ExactValue storedValue = destinationCodec.loadElement(&bytes[index * destinationSize]);
        if (allowsRounding ? std::isfinite(value) != std::isfinite(storedValue) : value != storedValue)
            throw Error("element {} is {:.{}g}, which does not fit {}", index, value,
                        isFloatingPoint(tensor.getDataType()) ? 15 : 20, toString(dtype));
    }
    return Tensor::fromVector(dtype, tensor.getShape(), std::move(bytes));
}

} // namespace placelens
