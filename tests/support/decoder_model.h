#pragma once

#include <filesystem>

namespace placelens::test {

/// Writes one attention layer with a KV cache and Optimum's tensor names. The dimensions are "batch", "seq", "past"
/// and, for the mask, "past + 1".
std::filesystem::path writeDecoderModel();

} // namespace placelens::test
