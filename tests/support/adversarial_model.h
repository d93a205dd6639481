#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace placelens::test {

/// Names that contain metacharacters of JSON, CSV, XML, regular expressions, terminals or C.
std::span<const std::string> getAdversarialNames();

/// Writes a chain of MatMuls, one per entry of `names`, which names both the node and its output. The input's first
/// dimension is `dimName`.
std::filesystem::path writeModelWithNames(std::span<const std::string> names, const std::string& dimName = "n");

} // namespace placelens::test
