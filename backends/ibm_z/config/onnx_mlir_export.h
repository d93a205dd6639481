#pragma once

#include "backends/runtime/exporter.h"

namespace placelens::ibm_z {

/// Returns the export format of the config file that enforces a plan's placement in onnx-mlir.
ExportFormat makeOnnxMlirFormat();

} // namespace placelens::ibm_z
