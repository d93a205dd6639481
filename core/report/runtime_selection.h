#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace placelens {

/// An execution provider of an external runtime.
struct RuntimeProvider
{
    std::string name;
    std::string pluginPath; // On the machine that runs the model. If empty, the runtime searches for the provider.
    std::map<std::string, std::string> options;

    bool operator==(const RuntimeProvider&) const = default;
};

/// The runtime that runs a plan and supplies its costs.
struct RuntimeSelection
{
    std::string name;        // Empty for PlaceLens's own backends.
    std::string libraryPath; // A library or a directory on the machine that runs the model. Empty for the bundled one.
    std::vector<RuntimeProvider> providers; // A fallback list, which together forms the plan's accelerator.
    /// Set if a file supplied a library, a plugin or a provider option, any of which can load code. Such a selection is
    /// shown but never used, until the user selects it.
    bool isUntrusted = false;

    bool isExternal() const { return !name.empty(); }
    bool canLoadCode() const;

    bool operator==(const RuntimeSelection&) const = default;
};

/// Parses `text` as NAME or NAME=PLUGIN.
RuntimeProvider parseRuntimeProvider(std::string_view text);

/// Parses `text` as KEY=VALUE.
std::pair<std::string, std::string> parseProviderOption(std::string_view text);

/// Returns the command-line flags that select `selection`, quoted for a POSIX shell.
std::string formatRuntimeFlags(const RuntimeSelection& selection);

/// Throws Error if `selection.isUntrusted`.
void requireTrustedRuntime(const RuntimeSelection& selection);

} // namespace placelens
