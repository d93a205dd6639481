#include "app/service/runtime_settings.h"

#include "app/service/provider_registry.h"
#include "core/base/error.h"
#include "core/report/conditions.h"

#include <algorithm>
#include <filesystem>

namespace placelens {
namespace {

/// Returns the providers of `savedSelection` that `selection` lacks.
std::vector<RuntimeProvider> listUnselectedProviders(const RuntimeSelection& selection,
                                                     const RuntimeSelection& savedSelection)
{
    std::vector<RuntimeProvider> providers = savedSelection.providers;
    std::erase_if(providers, [&](const RuntimeProvider& provider) {
        return std::ranges::contains(selection.providers, provider);
    });
    return providers;
}

} // namespace

void appendProvider(RuntimeSelection& selection, std::string_view text)
{
    RuntimeProvider provider = parseRuntimeProvider(text);
    if (!selection.providers.empty() && selection.providers.back().name.empty()) {
        provider.options = std::move(selection.providers.back().options);
        selection.providers.pop_back();
    }
    selection.providers.push_back(std::move(provider));
}

void appendProviderOption(RuntimeSelection& selection, std::string_view text)
{
    auto [key, value] = parseProviderOption(text);
    if (selection.providers.empty())
        selection.providers.emplace_back(); // The next appendProvider() names it.
    selection.providers.back().options[key] = std::move(value);
}

RuntimeSelection resolveRuntimeSelection(RuntimeSelection selection, const std::string& host)
{
    const bool hasSettings = !selection.libraryPath.empty() || !selection.providers.empty();
    if (selection.name == kNativeRuntime && hasSettings)
        throw Error("the runtime {} has no library or providers to select. Choose another runtime (`--runtime {}`).",
                    kNativeRuntime, listExternalRuntimes().front()->name);
    if (selection.name == kNativeRuntime || (selection.name.empty() && !hasSettings))
        return {};
    selection.name =
        selection.name.empty() ? listExternalRuntimes().front()->name : getExternalRuntime(selection.name).name;
    selection.isUntrusted = false;

    const auto resolvePath = [&](std::string& path) {
        if (host.empty() && !path.empty() && !path.starts_with('~'))
            path = std::filesystem::absolute(path);
    };
    resolvePath(selection.libraryPath);
    for (RuntimeProvider& provider : selection.providers) {
        if (provider.name.empty())
            throw Error("a provider option needs a provider. Choose one (`--provider`).");
        resolvePath(provider.pluginPath);
    }
    return selection;
}

RuntimeSelection keepSavedProviders(RuntimeSelection selection, const RuntimeSelection& savedSelection)
{
    if (selection.name != savedSelection.name)
        return selection;
    selection.isUntrusted |=
        RuntimeSelection{.providers = listUnselectedProviders(selection, savedSelection)}.canLoadCode();
    selection.providers = savedSelection.providers;
    return selection;
}

bool includesProviders(const RuntimeSelection& selection, const RuntimeSelection& savedSelection)
{
    return listUnselectedProviders(selection, savedSelection).empty();
}

} // namespace placelens
