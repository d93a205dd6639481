#pragma once

#include "app/service/catalog.h"

namespace placelens {

/// What a machine offers: this one, or a Request::host.
struct MachineDescription
{
    std::vector<TargetSummary> targets;
    std::string localDevices; // See describeLocalDevices().
    std::vector<RuntimeDescription> runtimes;
};

/// Loads `selection`, or else the bundled library of each external runtime, into this process.
MachineDescription describeLocalMachine(const RuntimeSelection& selection);

std::string encodeMachineDescription(const MachineDescription& description);
MachineDescription decodeMachineDescription(std::string_view text);

} // namespace placelens
