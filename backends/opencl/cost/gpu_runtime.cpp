#include "backends/opencl/cost/gpu_runtime.h"

#include "core/base/files.h"
#include "core/base/json.h"

namespace placelens::opencl {

GpuRuntime loadGpuRuntime(const std::string& key)
{
    using OpTypeSet = std::set<std::string>;
    const Json runtimes = readJsonFile(getResourceDirectory() / "gpu-runtimes.json");
    if (!key.empty() && !getMember(runtimes, key).is_object())
        throw Error(R"("{}" is not a runtime. Use "cuda", "migraphx", "openvino" or "acl".)", key);

    GpuRuntime runtime{key.empty() ? "a vendor's runtime" : getRequired<std::string>(runtimes[key], "name"),
                       getRequired<OpTypeSet>(runtimes, "all")};
    for (const auto& entry : runtimes.items()) {
        if (entry.value().is_object() && (key.empty() || entry.key() == key))
            runtime.supportedOps.merge(getRequired<OpTypeSet>(entry.value(), "ops"));
    }
    return runtime;
}

} // namespace placelens::opencl
