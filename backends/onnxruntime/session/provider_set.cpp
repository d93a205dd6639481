#include "backends/onnxruntime/session/provider_set.h"

#include "backends/onnxruntime/ort_library.h"
#include "backends/onnxruntime/session/library_search.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

namespace placelens::ort {
namespace {

constexpr std::string_view kProviderSuffix = "ExecutionProvider";

/// Maps "webgpu", "WebGPU" and "WebGpuExecutionProvider" to one key.
std::string normalizeProviderName(std::string_view name)
{
    const auto toLowerCase = [](std::string_view text) {
        return text | std::views::transform([](unsigned char c) { return static_cast<char>(std::tolower(c)); }) |
               std::ranges::to<std::string>();
    };
    const std::string key = toLowerCase(name);
    return key.substr(0, key.rfind(toLowerCase(kProviderSuffix)));
}

std::vector<std::string> listBuiltinProviders()
{
    std::vector<std::string> names = Ort::GetAvailableProviders();
    // The Azure provider runs no ONNX op: it calls web services through custom ops.
    std::erase_if(names, [](const std::string& name) { return isCpuProviderName(name) || name.starts_with("Azure"); });
    return names;
}

std::vector<Ort::ConstEpDevice> findProviderDevices(std::string_view providerName)
{
    std::vector<Ort::ConstEpDevice> devices = getOrtEnvironment().GetEpDevices();
    std::erase_if(devices, [&](const Ort::ConstEpDevice& device) { return device.EpName() != providerName; });
    return devices;
}

std::string describeProviderDevices(std::string_view providerName)
{

    std::vector<std::string> descriptions;
    for (const Ort::ConstEpDevice& epDevice : findProviderDevices(providerName)) {
        const Ort::ConstHardwareDevice device = epDevice.Device();
        if (device.Type() == OrtHardwareDeviceType_CPU)
            continue;
        const char* description = device.Metadata().GetValue("Description");
        descriptions.push_back(description ? description
                                           : std::string(trimWhitespace(
                                                 fmt::format("{} {} {:04x}:{:04x}", device.Vendor(),
                                                             device.Type() == OrtHardwareDeviceType_GPU ? "GPU" : "NPU",
                                                             device.VendorId(), device.DeviceId()))));
    }
    return fmt::to_string(fmt::join(descriptions, ", "));
}

/// Returns the names of the providers that have a device. A process registers each plugin once.
std::set<std::string> registerPlugin(const std::filesystem::path& plugin, std::string_view requestedName)
{
    static std::map<std::filesystem::path, std::set<std::string>> namesByPlugin;
    if (const auto it = namesByPlugin.find(plugin); it != namesByPlugin.end())
        return it->second;
    Ort::Env& environment = getOrtEnvironment();
    const std::size_t earlierDeviceCount = environment.GetEpDevices().size();
    // Some plugins name their provider after the registration.
    const std::string registrationName =
        fmt::format("{}{}", requestedName, requestedName.ends_with(kProviderSuffix) ? "" : kProviderSuffix);
    try {
        environment.RegisterExecutionProviderLibrary(registrationName.c_str(), plugin);
    } catch (const Ort::Exception& error) {
        throw Error("cannot load the provider plugin {}: {}", plugin.string(), describeOrtError(error));
    }
    std::set<std::string>& names = namesByPlugin[plugin];
    for (const Ort::ConstEpDevice& device : environment.GetEpDevices() | std::views::drop(earlierDeviceCount))
        names.insert(device.EpName());
    logInfo("Registered the plugin {}: providers [{}]", plugin.string(), fmt::to_string(fmt::join(names, ", ")));
    return names;
}

RuntimeProvider resolveProvider(RuntimeProvider provider, const OrtLibraryInfo& library)
{
    const auto hasRequestedName = [key = normalizeProviderName(provider.name)](std::string_view name) {
        return normalizeProviderName(name) == key;
    };
    if (provider.pluginPath.empty()) {
        std::vector<std::string> availableNames = listBuiltinProviders();
        if (const auto name = std::ranges::find_if(availableNames, hasRequestedName); name != availableNames.end())
            return {*name, "", std::move(provider.options)};
        const std::vector<std::filesystem::path> plugins = listInstalledPlugins(library.path);
        const auto plugin = std::ranges::find_if(plugins, hasRequestedName, getPluginProviderName);
        availableNames.append_range(plugins | std::views::transform(getPluginProviderName));
        if (plugin == plugins.end())
            throw Error(
                "ONNX Runtime {} in {} has no provider '{}'. Besides the CPU's, it has {}. Choose another library "
                "(`--runtime-library`), or give the provider's plugin (`--provider NAME=PLUGIN`).",
                library.version, library.path.parent_path().string(), provider.name,
                availableNames.empty() ? "none" : fmt::to_string(fmt::join(availableNames, ", ")));
        provider.pluginPath = *plugin;
    }
    provider.pluginPath = findPluginLibrary(provider.pluginPath);
    const std::set<std::string> names = registerPlugin(provider.pluginPath, provider.name);
    if (names.empty())
        throw Error("the provider plugin {} finds no device on this machine. Check the device's driver.",
                    provider.pluginPath);
    const auto name = std::ranges::find_if(names, hasRequestedName);
    if (name == names.end())
        throw Error("the plugin {} has no provider '{}'. It has {}.", provider.pluginPath, provider.name,
                    fmt::join(names, ", "));
    provider.name = *name;
    return provider;
}

void appendProvider(Ort::UnownedSessionOptions options, const RuntimeProvider& provider)
{
    std::unordered_map<std::string, std::string> settings(std::from_range, provider.options);
    // TensorRT identifies an engine by the model's file name and tensor names, so sessions from memory would share
    // engines.
    settings.erase("trt_engine_cache_enable");
    if (!provider.pluginPath.empty()) {
        const std::vector<Ort::ConstEpDevice> devices = findProviderDevices(provider.name);
        const std::string deviceId = settings.contains("device_id") ? settings.at("device_id") : "0";
        const std::size_t deviceIndex = parseNumber<std::size_t>(deviceId).value_or(devices.size());
        if (deviceIndex >= devices.size())
            throw Error("the option device_id of {} is '{}'; expected 0 to {}.", provider.name, deviceId,
                        devices.size() - 1);
        options.AppendExecutionProvider_V2(getOrtEnvironment(), {devices[deviceIndex]}, settings);
    } else if (provider.name == "CUDAExecutionProvider") {
        // The C API has no way to append this provider or the next by name.
        Ort::CUDAProviderOptions providerOptions;
        providerOptions.Update(settings);
        options.AppendExecutionProvider_CUDA_V2(*providerOptions);
    } else if (provider.name == "TensorrtExecutionProvider") {
        Ort::TensorRTProviderOptions providerOptions;
        providerOptions.Update(settings);
        options.AppendExecutionProvider_TensorRT_V2(*providerOptions);
    } else {
        options.AppendExecutionProvider(provider.name, settings);
    }
}

/// A replay skips the copies of a run's inputs and outputs, so its time and its results would be wrong.
void rejectGraphCapture(const RuntimeProvider& provider)
{
    for (const auto& [key, value] : provider.options) {
        const bool capturesGraph =
            key.contains("cuda_graph") || key.contains("hip_graph") || key == "enableGraphCapture";
        if (capturesGraph && !std::ranges::contains(std::array{"0", "false", "False"}, value))
            throw Error("the option {} of {} needs tensors that stay on the device, but a plan's inputs and outputs "
                        "are in host memory. Remove the option, or import a profile of your own run.",
                        key, provider.name);
    }
}

/// Distinguishes two builds that were installed at one path.
std::string describeLibraryFile(const std::filesystem::path& path)
{
    return path.empty() ? "" : fmt::format("{} {}", path.string(), std::filesystem::file_size(path));
}

} // namespace

bool isCpuProviderName(std::string_view name)
{
    return normalizeProviderName(name) == "cpu";
}

std::string getPluginConditionKey(std::size_t providerIndex)
{
    return fmt::format("plugin_{}", providerIndex);
}

RuntimeDescription describeOrtLibrary(const RuntimeSelection& selection)
{
    const OrtLibraryInfo library = selectOrtLibrary(findRuntimeLibrary(selection.libraryPath));
    RuntimeDescription description{.version = library.version, .libraryPath = library.path};
    const auto addProvider = [&](const RuntimeProvider& provider) {
        if (!std::ranges::contains(description.providers, provider.name, &RuntimeDescription::Provider::name))
            description.providers.push_back(
                {provider.name, provider.pluginPath, describeProviderDevices(provider.name)});
    };
    for (const std::string& name : listBuiltinProviders())
        addProvider({name});
    std::ranges::for_each(ProviderSet(selection).getProviders(), addProvider);
    for (const std::filesystem::path& plugin : listInstalledPlugins(library.path)) {
        try {
            addProvider(resolveProvider({getPluginProviderName(plugin), plugin}, library));
        } catch (const Error& error) {
            description.providers.push_back(
                {getPluginProviderName(plugin), plugin, fmt::format("none: {}", error.what())});
        }
    }
    return description;
}

ProviderSet::ProviderSet(const RuntimeSelection& selection)
{
    const OrtLibraryInfo library = selectOrtLibrary(findRuntimeLibrary(selection.libraryPath));
    m_libraryPath = library.path;
    m_version = library.version;
    for (const RuntimeProvider& provider : selection.providers) {
        rejectGraphCapture(provider);
        if (!isCpuProviderName(provider.name))
            m_providers.push_back(resolveProvider(provider, library));
    }
}

std::string ProviderSet::formatNames() const
{
    return fmt::to_string(fmt::join(m_providers | std::views::transform(&RuntimeProvider::name), ", "));
}

std::string ProviderSet::describeDevices() const
{
    std::set<std::string> descriptions;
    for (const RuntimeProvider& provider : m_providers)
        descriptions.insert(describeProviderDevices(provider.name));
    descriptions.erase("");
    return fmt::to_string(fmt::join(descriptions, ", "));
}

std::string ProviderSet::describeIdentity() const
{
    // The bundled library's directory changes with each start of an AppImage.
    std::string text =
        fmt::format("{} {}\n{}", m_version, std::filesystem::file_size(m_libraryPath), describeDevices());
    for (const auto& [name, pluginPath, options] : m_providers)
        text += fmt::format("\n{} {} {}", name, describeLibraryFile(pluginPath), options);
    return text;
}

void ProviderSet::appendProviders(OrtSessionOptions* options) const
{
    for (const RuntimeProvider& provider : m_providers) {
        try {
            appendProvider(Ort::UnownedSessionOptions(options), provider);
        } catch (const Ort::Exception& error) {
            throw Error("cannot start {}: {}", provider.name, describeOrtError(error));
        }
    }
}

} // namespace placelens::ort
