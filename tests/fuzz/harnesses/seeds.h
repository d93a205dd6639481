#pragma once

#include "tests/support/z_model.h"

namespace placelens::fuzz {

using Seeds = std::vector<std::string>;

/// The model that the profile, config and placement seeds refer to.
const test::ZModel& getSeedModel();

Seeds makeModelSeeds();
Seeds makeOnnxMlirLogSeeds();
Seeds makeOrtProfileSeeds();
Seeds makeTrtexecProfileSeeds();
Seeds makeConfigSeeds();
Seeds makePlacementSeeds();
Seeds makeTargetSeeds();
Seeds makeStoreSeeds();
Seeds makeTensorSeeds();

} // namespace placelens::fuzz
