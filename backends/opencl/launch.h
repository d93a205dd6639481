#pragma once

#include "core/fusion/strided_view.h"
#include "core/model/graph.h"

#include <array>
#include <variant>

namespace placelens::opencl {

/// The location and element type of a launch's tensor argument.
struct Slot
{
    struct Scratch
    {
        std::size_t offset = 0;
    };
    using Table = std::vector<std::int32_t>;
    /// An int32 flag that a kernel sets when an index is out of range.
    struct ErrorFlag
    {
    };

    std::variant<ValueId, Scratch, Table, ErrorFlag> location;
    DataType dtype = DataType::Int32;
};

/// Whether kernels can read and write tensors of this type.
bool isStorable(DataType type);

/// One value per loop of a loop nest, innermost first.
using LoopNest = std::array<std::int32_t, 8>;

/// One launch of a kernel in resources/opencl, as plain data. Names match the identifiers in the kernel source. Each
/// combination of definitions and types compiles a separate program, so sizes are passed as arguments.
struct Launch
{
    using Argument = std::variant<std::int32_t, float, LoopNest>;

    /// An image copy of a tensor, with four elements per pixel, passed as the kernel parameter `pixels`.
    struct Image
    {
        Slot sourceSlot;
        std::int64_t width = 0;
        std::int64_t height = 0;
    };

    std::string sourceName;
    std::int64_t groupCount = 1;
    int laneCount = 1;
    bool isTiled = false; // `groupCount` depends on `laneCount`. If false, `laneCount` may be reduced.
    std::string definitions;
    std::vector<std::pair<std::string, Slot>> tensors;
    std::vector<std::pair<std::string, Argument>> arguments;
    std::optional<Image> image;

    Launch& defineMacro(std::string_view name, std::string_view text);
    Launch& defineMacro(std::string_view name, int value);
    Launch& defineFlag(std::string_view name, bool isSet);
    Launch& addTensor(std::string name, Slot slot);
    Launch& addInteger(std::string name, std::int64_t value);
    /// A stride of 1 becomes a compile-time constant, so that the compiler can detect contiguous access.
    Launch& addStride(std::string name, std::int64_t value);
    /// Adds a float argument, and returns its generated parameter name.
    std::string addFloat(float value);
    Launch& addLoopNest(std::string name, std::span<const std::int64_t> outermostFirstValues);
    /// Partitions `rowCount` × `columnCount` elements into one chunk per work-group, for CHUNK_ROW and FOR_CHUNK.
    Launch& splitIntoChunks(std::int64_t rowCount, std::int64_t columnCount);

    /// Returns the code that is prepended to the kernel sources. The prelude and `sourceName` identify the program.
    std::string buildPrelude() const;
};

} // namespace placelens::opencl
