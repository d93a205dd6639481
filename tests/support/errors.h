#pragma once

#include "core/base/error.h"

#include <string>

namespace placelens::test {

/// Returns the message of the Error that `action` throws.
template <typename Action>
std::string captureErrorMessage(const Action& action)
{
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "(nothing was thrown)";
}

} // namespace placelens::test
