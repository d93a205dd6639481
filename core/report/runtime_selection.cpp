#include "core/report/runtime_selection.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <algorithm>

namespace placelens {

bool RuntimeSelection::canLoadCode() const
{
    return !libraryPath.empty() || std::ranges::any_of(providers, [](const RuntimeProvider& provider) {
        return !provider.pluginPath.empty() || !provider.options.empty();
    });
}

RuntimeProvider parseRuntimeProvider(std::string_view text)
{
    const std::size_t separatorIndex = text.find('=');
    const bool hasPlugin = separatorIndex != std::string_view::npos;
    RuntimeProvider provider{std::string(trimWhitespace(text.substr(0, separatorIndex))),
                             std::string(hasPlugin ? text.substr(separatorIndex + 1) : "")};
    if (provider.name.empty() || (hasPlugin && provider.pluginPath.empty()))
        throw Error("'{}' is not a provider; expected NAME or NAME=PLUGIN.", text);
    return provider;
}

std::pair<std::string, std::string> parseProviderOption(std::string_view text)
{
    const std::size_t separatorIndex = text.find('=');
    if (separatorIndex == 0 || separatorIndex == std::string_view::npos)
        throw Error("'{}' is not a provider option; expected KEY=VALUE.", text);
    return {std::string(text.substr(0, separatorIndex)), std::string(text.substr(separatorIndex + 1))};
}

std::string formatRuntimeFlags(const RuntimeSelection& selection)
{
    std::string flags = "--runtime " + quoteForShell(selection.name);
    if (!selection.libraryPath.empty())
        flags += " --runtime-library " + quoteForShell(selection.libraryPath);
    for (const auto& [name, pluginPath, options] : selection.providers) {
        flags += " --provider " + quoteForShell(pluginPath.empty() ? name : fmt::format("{}={}", name, pluginPath));
        for (const auto& [key, value] : options)
            flags += " --provider-option " + quoteForShell(fmt::format("{}={}", key, value));
    }
    return flags;
}

void requireTrustedRuntime(const RuntimeSelection& selection)
{
    if (selection.isUntrusted)
        throw Error("the placement file names a runtime library, a plugin or a provider option, and PlaceLens loads no "
                    "code on a file's behalf. To plan or run, select the runtime yourself (`{}`).",
                    escapeUnprintable(formatRuntimeFlags(selection)));
}

} // namespace placelens
