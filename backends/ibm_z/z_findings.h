#pragma once

#include "core/report/report.h"

namespace placelens::ibm_z {

/// Replaces the generic remedies in the findings of `report` with those for the NNPA and onnx-mlir.
void addNnpaRemedies(Report& report);

} // namespace placelens::ibm_z
