#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "tests/fuzz/harnesses/harness.h"
#include "tests/fuzz/program/mutators.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace {

using namespace placelens;
using namespace placelens::fuzz;

const Harness* selectedHarness = nullptr;

/// libFuzzer ignores options that start with "--".
std::string_view findOption(std::span<char*> arguments, std::string_view prefix)
{
    const auto it =
        std::ranges::find_if(arguments, [&](std::string_view argument) { return argument.starts_with(prefix); });
    return it == arguments.end() ? "" : std::string_view(*it).substr(prefix.size());
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer's interface.
extern "C" {

int LLVMFuzzerInitialize(int* argc, char*** argv)
{
    const std::span arguments(*argv, static_cast<std::size_t>(*argc));
    const auto it = std::ranges::find(getHarnesses(), findOption(arguments, "--harness="), &Harness::name);
    if (it == getHarnesses().end()) {
        fmt::println(stderr, "--harness must be one of: {}.",
                     fmt::join(getHarnesses() | std::views::transform(&Harness::name), ", "));
        std::exit(2);
    }
    selectedHarness = &*it;
    if (const std::filesystem::path seedDirectory = findOption(arguments, "--seeds="); !seedDirectory.empty()) {
        for (const std::string& seed : selectedHarness->makeSeeds())
            writeFileAtomically(seedDirectory / computeDigest(seed), seed);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size)
try {
    selectedHarness->readInput({reinterpret_cast<const char*>(data), size});
    return 0;
} catch (const Error&) {
    return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t maxSize, unsigned seed)
{
    std::mt19937 rng(seed);
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    std::optional<std::string> mutatedInput;
    if (selectedHarness->syntax != Syntax::Other && rng() % 8 != 0)
        mutatedInput = (selectedHarness->syntax == Syntax::Model ? mutateModel : mutateJson)(bytes, rng);
    if (!mutatedInput || mutatedInput->size() > maxSize)
        return LLVMFuzzerMutate(data, size, maxSize);
    std::ranges::copy(*mutatedInput, data);
    return mutatedInput->size();
}
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
