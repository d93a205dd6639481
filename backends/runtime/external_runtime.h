#pragma once

#include "backends/runtime/execution_provider.h"

namespace placelens {

/// A runtime's library, and the execution providers that it can use on one machine.
struct RuntimeDescription
{
    struct Provider
    {
        std::string name;
        std::string pluginPath; // Empty for a built-in provider.
        std::string devices;    // Display text. Empty if the runtime does not say.
    };

    std::string name;
    std::string version;
    std::string libraryPath;
    std::vector<Provider> providers; // Excludes the CPU provider.
};

/// A runtime that users deploy, and in which they can run plans. It loads the user's libraries, so these functions are
/// called only in a worker process.
struct ExternalRuntime
{
    std::string_view name;  // The value of --runtime.
    std::string_view label; // The display name.

    /// Must precede any other use of the runtime. A process can load only one library, and throws Error for a second.
    void (*loadLibrary)(const RuntimeSelection& selection);

    RuntimeDescription (*describeLibrary)(const RuntimeSelection& selection);

    /// Returns the provider of the CPU and, if `selection` has providers, of the accelerator.
    std::unique_ptr<ExecutionProvider> (*createProvider)(const RuntimeSelection& selection,
                                                         const ProviderOptions& options);

    /// Deletes the stored op costs, so that they are measured again. Returns a summary for the user.
    std::string (*clearCosts)(const RuntimeSelection& selection, const ProviderOptions& options);
};

} // namespace placelens
