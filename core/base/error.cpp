#include "core/base/error.h"

#include <new>
#include <optional>

namespace placelens {

std::string describeException(const std::exception& exception)
{
    if (dynamic_cast<const std::bad_alloc*>(&exception) || dynamic_cast<const std::length_error*>(&exception))
        return "out of memory. Use smaller dimensions.";
    // The messages of failed bounds checks name only standard library internals.
    if (dynamic_cast<const std::out_of_range*>(&exception) || dynamic_cast<const std::bad_optional_access*>(&exception))
        return "an axis, a rank or an attribute is out of range.";
    return exception.what();
}

} // namespace placelens
