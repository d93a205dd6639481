#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t maxSize);

namespace placelens::fuzz {

// Structure-aware mutators, since random byte mutations rarely pass the parser. Each changes one value and preserves
// the syntax, or returns nullopt if the input does not parse.

std::optional<std::string> mutateModel(std::string_view bytes, std::mt19937& rng);
std::optional<std::string> mutateJson(std::string_view text, std::mt19937& rng);

} // namespace placelens::fuzz
