#include "app/service/catalog.h"

#include "app/service/provider_registry.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/report/request.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace placelens {
namespace {

std::filesystem::path getTargetPath(const std::string& name)
{
    return getResourceDirectory() / "targets" / (name + ".json");
}

std::set<std::string> listTargetNames()
{
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(getResourceDirectory() / "targets")) {
        if (entry.path().extension() == ".json")
            names.insert(entry.path().stem());
    }
    return names;
}

Target::Provider createRuntimeProvider(const Request& request)
{
    const ExternalRuntime& runtime = getExternalRuntime(request.runtime.name);
    return {&*std::ranges::find(getProviders(), &runtime, &ProviderDescriptor::externalRuntime),
            runtime.createProvider(request.runtime, request.providerOptions)};
}

} // namespace

std::vector<TargetSummary> listTargets()
{
    std::vector<TargetSummary> summaries;
    for (const std::string& name : listTargetNames()) {
        const Target target = loadTarget(name);
        summaries.push_back(
            {name, target.getDefinition().description, target.getDevices(), target.getPolicies(), target.isLocal()});
    }
    return summaries;
}

Target loadTarget(const std::string& nameOrPath, const ProviderOptions& options,
                  const Target::ProviderFactory& createLocalProvider)
{
    if (isTargetPath(nameOrPath))
        return {nameOrPath, options, createLocalProvider};
    if (const auto names = listTargetNames(); !names.contains(nameOrPath))
        throw Error("there is no target '{}'. Use one of {}, or the path of a target file.", nameOrPath,
                    fmt::join(names, ", "));
    return {getTargetPath(nameOrPath), options, createLocalProvider};
}

std::shared_ptr<const Target> loadInitializedTarget(const Request& request, Target::ProviderFactory createLocalProvider)
{
    requireTrustedRuntime(request.runtime);
    if (request.runtime.isExternal() && !createLocalProvider)
        createLocalProvider = [&] { return createRuntimeProvider(request); };
    auto target = std::make_shared<Target>(loadTarget(request.target, request.providerOptions, createLocalProvider));
    if (request.runtime.isExternal() && target->getDefinition().kind != kLocalTargetKind)
        throw Error("the target {} is a model of other hardware, but {} runs on a real machine. Choose the target {} "
                    "(`--target {}`).",
                    target->getName(), getExternalRuntime(request.runtime.name).label, Request().target,
                    Request().target);
    target->initialize();
    return target;
}

std::string suggestTargets(const std::function<bool(const Target&)>& predicate)
{
    std::set<std::string> names = listTargetNames();
    std::erase_if(names, [&](const std::string& name) { return !predicate(loadTarget(name)); });
    return fmt::to_string(fmt::join(names, " or "));
}

std::vector<SampleSummary> listSamples()
{
    return {
        {"sample:encoder", "A four-layer transformer encoder, with the dimensions batch and seq"},
        {"sample:cnn", "A small residual image classifier with depthwise convolutions"},
        {"sample:fraud-lstm", "Two LSTM layers that score a card's last seven transactions, with the dimension batch"},
    };
}

std::filesystem::path resolveModelPath(const std::string& model)
{
    if (!isSampleName(model))
        return model;
    const auto samples = listSamples();
    if (!std::ranges::contains(samples, model, &SampleSummary::name))
        throw Error("there is no {}. The samples are: {}.", model,
                    fmt::join(samples | std::views::transform(&SampleSummary::name), ", "));
    return getResourceDirectory() / "samples" / (model.substr(kSamplePrefix.size()) + ".onnx");
}

} // namespace placelens
