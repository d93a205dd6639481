#pragma once

#include "core/base/properties.h"

#include <span>
#include <string_view>
#include <vector>

namespace placelens {

/// Option values by OptionSpec::key. An option that has its default value is absent, so equal settings compare equal.
using ProviderOptions = Properties;

/// Declares a setting of a provider. The flag, the GUI control and the key in placement files derive from it.
struct OptionSpec
{
    std::string_view key;
    Property defaultValue; // A bool, an int64_t or a string, which determines the option's type.
    std::string_view flag; // For a boolean option, the flag selects the opposite of `defaultValue`.
    std::string_view valueName;
    std::string_view help;
    std::string_view label;        // The label of the GUI control.
    std::string_view defaultLabel; // Replaces a `defaultValue` of 0 or "" in the GUI.
    std::int64_t maxValue = 0;     // For an integer option, whose minimum is 0.
    std::vector<std::string> (*listChoices)() = nullptr;
    void (*validateText)(const std::string& value) = nullptr; // Throws Error if a string value is invalid.

    /// Set for an option that only some targets use. Called with a value that the target `targetName` ignores.
    void (*reportUnused)(const std::string& value, const std::string& targetName,
                         std::vector<std::string>& notices) = nullptr;

    std::string_view conditionLabel;  // The plural noun that `diff` prints for a change. Empty to omit the change.
    bool isCalibrationOption = false; // Whether `calibrate` accepts the option.
    bool isAlwaysSaved = false;       // Whether placement files also store the default value.

    bool isTargetSpecific() const { return reportUnused != nullptr; }

    const Property& getValue(const ProviderOptions& options) const;

    /// Throws Error if `value` has the wrong type or is out of range.
    void setValue(ProviderOptions& options, Property value) const;
};

} // namespace placelens
