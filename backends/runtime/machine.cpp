#include "backends/runtime/machine.h"

#include <fmt/format.h>

#include <fstream>

namespace placelens {
namespace {

/// The first value of `field` in /proc/cpuinfo, or an empty string if this architecture lacks the field.
std::string readCpuInfoField(std::string_view field)
{
    std::ifstream file("/proc/cpuinfo");
    for (std::string line; std::getline(file, line);) {
        if (const auto colonIndex = line.find(": ");
            line.starts_with(fmt::format("{}\t", field)) && colonIndex != std::string::npos)
            return line.substr(colonIndex + 2);
    }
    return {};
}

} // namespace

std::string describeCpu()
{
    return fmt::format("{} (family {}, model {})", readCpuInfoField("model name"), readCpuInfoField("cpu family"),
                       readCpuInfoField("model"));
}

} // namespace placelens
