#pragma once

#include "backends/runtime/profile_importer.h"

namespace placelens::gpu_model {

/// Returns the importer of the layer profiles that TensorRT's `trtexec --exportProfile` writes.
ProfileImporter makeTrtexecImporter();

} // namespace placelens::gpu_model
