#include "backends/opencl/launch.h"

#include "core/base/arithmetic.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace placelens::opencl {
namespace {

const std::map<DataType, std::string_view> kStorageTypes{
    {DataType::Float32, "float"}, {DataType::Float16, "half"}, {DataType::Int64, "long"}, {DataType::Int32, "int"},
    {DataType::Int8, "char"},     {DataType::UInt8, "uchar"},  {DataType::Bool, "uchar"}};

std::string_view getStorageKind(DataType type)
{
    if (type == DataType::Float16)
        return "Halves";
    return type == DataType::Float32 ? "Floats" : "Integers";
}

} // namespace

bool isStorable(DataType type)
{
    return kStorageTypes.contains(type);
}

Launch& Launch::defineMacro(std::string_view name, std::string_view text)
{
    fmt::format_to(std::back_inserter(definitions), "#define {} {}\n", name, text);
    return *this;
}

Launch& Launch::defineMacro(std::string_view name, int value)
{
    return defineMacro(name, std::to_string(value));
}

Launch& Launch::defineFlag(std::string_view name, bool isSet)
{
    return defineMacro(name, isSet ? 1 : 0);
}

Launch& Launch::addTensor(std::string name, Slot slot)
{
    tensors.emplace_back(std::move(name), std::move(slot));
    return *this;
}

Launch& Launch::addInteger(std::string name, std::int64_t value)
{
    arguments.emplace_back(std::move(name), static_cast<std::int32_t>(value));
    return *this;
}

Launch& Launch::addStride(std::string name, std::int64_t value)
{
    if (value != 1)
        return addInteger(std::move(name), value);
    definitions += fmt::format("enum {{ {} = 1 }};\n", name);
    return *this;
}

std::string Launch::addFloat(float value)
{
    return arguments.emplace_back(fmt::format("real{}", arguments.size()), value).first;
}

Launch& Launch::addLoopNest(std::string name, std::span<const std::int64_t> outermostFirstValues)
{
    LoopNest nest{};
    std::ranges::transform(outermostFirstValues | std::views::reverse, nest.begin(),
                           [](std::int64_t value) { return static_cast<std::int32_t>(value); });
    arguments.emplace_back(std::move(name), nest);
    return *this;
}

Launch& Launch::splitIntoChunks(std::int64_t rowCount, std::int64_t columnCount)
{
    const std::int64_t chunkSize = laneCount == 1 ? 4096 : 4 * std::int64_t{laneCount};
    groupCount = rowCount * ceilDivide(columnCount, chunkSize);
    return addInteger("columns", columnCount).addInteger("chunk", chunkSize);
}

std::string Launch::buildPrelude() const
{
    constexpr std::array<std::string_view, 3> kArgumentTypes{"int", "float", "int8"};
    std::string text = fmt::format("#define LANES {}\n{}", laneCount, definitions);
    std::vector<std::string> parameters;
    for (const auto& [name, slot] : tensors) {
        text += fmt::format("#define {0}Type {1}\n#define {0}Kind {2}\n", name, kStorageTypes.at(slot.dtype),
                            getStorageKind(slot.dtype));
        parameters.push_back(fmt::format("global uchar* {0}Memory, ulong {0}Offset", name));
    }
    for (const auto& [name, argument] : arguments)
        parameters.push_back(fmt::format("{} {}", kArgumentTypes.at(argument.index()), name));
    if (image)
        parameters.emplace_back("read_only image2d_t pixels");
    return text + fmt::format("#define PARAMETERS {}\n", fmt::join(parameters, ", "));
}

} // namespace placelens::opencl
