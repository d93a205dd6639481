#pragma once

#include "backends/runtime/external_runtime.h"

#include <filesystem>

struct OrtSessionOptions;

namespace placelens::ort {

/// Whether `name` denotes the CPU provider, which ends every fallback list.
bool isCpuProviderName(std::string_view name);

/// The key in Report::conditions of the plugin path of the provider at `providerIndex`.
std::string getPluginConditionKey(std::size_t providerIndex);

/// Loads the library of `selection`, and lists its built-in providers, its installed plugins and the selected plugins.
RuntimeDescription describeOrtLibrary(const RuntimeSelection& selection);

/// The loaded library of a RuntimeSelection, and its providers other than the CPU's.
class ProviderSet
{
public:
    /// Loads the library and the plugins. Throws Error if one is missing or has no device.
    explicit ProviderSet(const RuntimeSelection& selection);

    const std::string& getVersion() const { return m_version; }

    /// Each has its full name, and the path of its plugin unless it is built in.
    const std::vector<RuntimeProvider>& getProviders() const { return m_providers; }

    /// Joins the providers' names with commas.
    std::string formatNames() const;

    /// The GPUs and NPUs that the runtime reports for the providers. May be empty.
    std::string describeDevices() const;

    /// Identifies everything about the library and the providers that a time depends on.
    std::string describeIdentity() const;

    void appendProviders(OrtSessionOptions* options) const;

private:
    std::filesystem::path m_libraryPath;
    std::string m_version;
    std::vector<RuntimeProvider> m_providers;
};

} // namespace placelens::ort
