#pragma once

#include "core/report/runtime_selection.h"

namespace placelens {

/// Appends the provider in `text`, a value of --provider.
void appendProvider(RuntimeSelection& selection, std::string_view text);

/// Adds `text`, a value of --provider-option, to the last provider. Without one, it applies to the next provider.
void appendProviderOption(RuntimeSelection& selection, std::string_view text);

/// Validates and completes a selection that the user entered. A library or a provider without a runtime name selects
/// the first external runtime, and kNativeRuntime selects none. Paths become absolute unless `host` is set.
RuntimeSelection resolveRuntimeSelection(RuntimeSelection selection, const std::string& host);

/// Returns `selection` with the providers of `savedSelection`, if both name the same runtime. The result is untrusted
/// if one of those providers has a plugin or options, unless `selection` has an equal provider.
RuntimeSelection keepSavedProviders(RuntimeSelection selection, const RuntimeSelection& savedSelection);

/// Whether `selection` has an equal provider for each provider of `savedSelection`.
bool includesProviders(const RuntimeSelection& selection, const RuntimeSelection& savedSelection);

} // namespace placelens
