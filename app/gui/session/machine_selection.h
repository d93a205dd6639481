#pragma once

#include "core/report/report.h"

#include <QString>

namespace placelens::gui {

/// The members of a Request that select where its plans run and where their costs are measured.
struct MachineSelection
{
    std::string host;
    RuntimeSelection runtime;

    bool operator==(const MachineSelection&) const = default;
};

/// Returns whether `a` and `b` are equal except for RuntimeSelection::isUntrusted.
bool isSameRuntime(const RuntimeSelection& a, RuntimeSelection b);

/// Returns the host on which `report` was made, or an empty string. A placement file can supply any value.
std::string getRecordedHost(const Report& report);

/// Returns whether `report` was saved with a host or a runtime that the user has not selected.
bool needsMachineSelection(const Report& report);

/// Sets the host and the runtime of `request`. An external runtime replaces a modelled target with the default target.
void applyMachineSelection(Request& request, const MachineSelection& selection);

/// Sets `request.target`. A modelled target removes an external runtime. Throws Error if `target` cannot be read.
void applyTarget(Request& request, const std::string& target);

/// Returns a short label, such as "local" or "server: ONNX Runtime, TensorRT + CUDA".
QString getMachineLabel(const MachineSelection& selection);

} // namespace placelens::gui
