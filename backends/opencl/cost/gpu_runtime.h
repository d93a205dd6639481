#pragma once

#include "core/model/graph.h"

#include <set>

namespace placelens::opencl {

/// The op types that a vendor's runtime supports.
struct GpuRuntime
{
    std::string name;
    std::set<std::string> supportedOps;

    bool supportsOp(const Node& node) const { return supportedOps.contains(node.getQualifiedType()); }
};

/// `key` is a key of gpu-runtimes.json. An empty `key` gives the union of all runtimes' ops.
GpuRuntime loadGpuRuntime(const std::string& key);

} // namespace placelens::opencl
