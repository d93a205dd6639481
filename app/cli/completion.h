#pragma once

#include <span>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace placelens::cli {

/// Completions for the last of `words`, from the options declared in `program`. Empty if a file name is expected.
std::vector<std::string> listCompletions(const CLI::App& program, std::span<const std::string> words);

} // namespace placelens::cli
