#include "app/service/machine_description.h"

#include "app/service/provider_registry.h"
#include "core/report/json_codecs.h"

namespace placelens {
namespace {

template <typename Archive>
void mapMachineDescription(Archive& archive, Mapped<Archive, MachineDescription> description)
{
    archive.mapOptional("targets", description.targets, [&](auto& target) {
        archive.mapRequired("name", target.name);
        archive.mapRequired("description", target.description);
        archive.mapRequired("devices", target.devices, DeviceListCodec());
        archive.mapRequired("policies", target.policies, NameListCodec<Policy, parseStoredPolicy>());
        archive.mapRequired("is_this_machine", target.isLocal);
    });
    archive.mapOptional("local_devices", description.localDevices);
    archive.mapOptional("runtimes", description.runtimes, [&](auto& runtime) {
        archive.mapRequired("name", runtime.name);
        archive.mapRequired("version", runtime.version);
        archive.mapRequired("library", runtime.libraryPath);
        archive.mapOptional("providers", runtime.providers, [&](auto& provider) {
            archive.mapRequired("name", provider.name);
            archive.mapOmittable("plugin", provider.pluginPath);
            archive.mapOmittable("devices", provider.devices);
        });
    });
}

} // namespace

MachineDescription describeLocalMachine(const RuntimeSelection& selection)
{
    MachineDescription description{listTargets(), describeLocalDevices()};
    for (const ExternalRuntime* runtime : listExternalRuntimes())
        description.runtimes.push_back(
            runtime->describeLibrary(runtime->name == selection.name ? selection : RuntimeSelection()));
    return description;
}

std::string encodeMachineDescription(const MachineDescription& description)
{
    Json json;
    JsonTreeArchive archive(json);
    mapMachineDescription(archive, description);
    return dumpLosslessJson(json);
}

MachineDescription decodeMachineDescription(std::string_view text)
{
    const Json json = parseJson(text);
    JsonInputArchive archive(json);
    MachineDescription description;
    mapMachineDescription(archive, description);
    return description;
}

} // namespace placelens
