#pragma once

#include <string>

namespace placelens {

/// The reason why an op cannot run on a device.
struct Rejection
{
    std::string cause;  // The legality rule. The text is identical for every op that the rule rejects.
    std::string detail; // The offending value.
    std::string remedy; // A suggested fix. Empty if there is none.

    std::string toString() const { return detail.empty() ? cause : cause + " (" + detail + ")"; }
};

} // namespace placelens
