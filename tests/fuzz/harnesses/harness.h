#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace placelens::fuzz {

enum class Syntax : std::uint8_t { Model, Json, Other };

/// A fuzz target: one reader of user files, plus the PlaceLens code that processes its result.
struct Harness
{
    std::string_view name;
    Syntax syntax;
    /// Returns valid inputs for the seed corpus.
    std::vector<std::string> (*makeSeeds)();
    /// May throw Error. Any other exception or crash is a bug.
    void (*readInput)(std::string_view bytes);
};

std::span<const Harness> getHarnesses();

} // namespace placelens::fuzz
