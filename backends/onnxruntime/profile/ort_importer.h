#pragma once

#include "backends/runtime/profile_importer.h"

namespace placelens::ort {

/// Returns the importer of the files that ONNX Runtime's `enable_profiling` writes.
ProfileImporter makeProfileImporter();

} // namespace placelens::ort
