#pragma once

#include "app/service/target.h"

#include <filesystem>
#include <string>
#include <vector>

// The built-in targets and sample models.

namespace placelens {

struct TargetSummary
{
    std::string name;
    std::string description;
    std::vector<Device> devices;
    std::vector<Policy> policies;
    bool isLocal = false;
};

std::vector<TargetSummary> listTargets();

/// Reads the target for `nameOrPath`, a value of Request::target. The result is not initialized.
Target loadTarget(const std::string& nameOrPath, const ProviderOptions& options = {},
                  const Target::ProviderFactory& createLocalProvider = {});

/// Reads and initializes `request.target`. Unless `createLocalProvider` is set, loads `request.runtime` into this
/// process.
std::shared_ptr<const Target> loadInitializedTarget(const Request& request,
                                                    Target::ProviderFactory createLocalProvider = {});

/// Joins the names of the built-in targets that satisfy `predicate`, for a message: "a or b".
std::string suggestTargets(const std::function<bool(const Target&)>& predicate);

struct SampleSummary
{
    std::string name; // A value of Request::model, such as "sample:encoder".
    std::string description;
};

std::vector<SampleSummary> listSamples();

/// Resolves `model`, a value of Request::model, to a file path.
std::filesystem::path resolveModelPath(const std::string& model);

} // namespace placelens
