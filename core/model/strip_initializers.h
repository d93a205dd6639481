#pragma once

#include "core/base/files.h"

#include <string>

namespace placelens {

/// Rewrites a serialized model so that each large tensor becomes an external data reference, with an empty location, to
/// its offset in `file`. Skips the tensor data, so parsing the result reads no weights. Error messages omit the path,
/// which the caller adds.
std::string stripInitializerData(const MappedFile& file);

} // namespace placelens
