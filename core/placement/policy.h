#pragma once

#include "core/base/short_name.h"

namespace placelens {

/// A method of assigning ops to devices, identified by its name in --policy. A CompilerModel may declare more.
struct Policy : ShortName<16>
{
    using ShortName::ShortName;

    // NOLINTBEGIN(readability-identifier-naming): used like enumerators.
    static const Policy Optimal;
    static const Policy Cpu;
    static const Policy Qualifying;
    static const Policy Faster;
    // NOLINTEND(readability-identifier-naming)
};

inline constexpr Policy Policy::Optimal{"optimal"};
inline constexpr Policy Policy::Cpu{"cpu"};
inline constexpr Policy Policy::Qualifying{"qualifying"};
inline constexpr Policy Policy::Faster{"faster"};

struct PolicyInfo
{
    Policy policy;
    std::string_view description; // One line, for help and tooltips.
};

/// The policies that every target has. Policy::Optimal is first.
inline constexpr auto kCommonPolicies = std::to_array<PolicyInfo>({
    {Policy::Optimal, "The minimum estimated total, including transfers and fusions"},
    {Policy::Cpu, "Everything on the CPU"},
    {Policy::Qualifying, "Every legal op on the accelerator"},
    {Policy::Faster, "Each op on its faster device, ignoring transfers"},
});

} // namespace placelens
