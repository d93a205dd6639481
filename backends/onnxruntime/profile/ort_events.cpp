#include "backends/onnxruntime/profile/ort_events.h"

#include "backends/runtime/gpu_device.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/model/node_names.h"
#include "core/profile/unescaped_json.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace placelens::ort {
namespace {

constexpr std::string_view kOpSuffix = "_kernel_time";

std::string getString(const Json& object, std::string_view key)
{
    return getOptional<std::string>(object, key).value_or("");
}

Device getProviderDevice(std::string_view provider)
{
    constexpr std::array kCpuProviderPrefixes = {"CPU", "Dnnl", "Xnnpack", "ACL", "ArmNN"};
    const auto isPrefix = [&](std::string_view prefix) { return provider.starts_with(prefix); };
    return provider.empty() || std::ranges::any_of(kCpuProviderPrefixes, isPrefix) ? Device::Cpu : kGpu;
}

/// ONNX Runtime names a compiled subgraph PROVIDER_TYPE_N. A provider that fuses nodes itself uses one numbered name
/// for both the node and its type.
bool isPartitionName(const OrtRun::Op& op)
{
    return (!op.provider.empty() && op.name.starts_with(op.provider + '_')) ||
           (op.name.starts_with(op.type) && (stripIdSuffix(op.type) != op.type || op.type.ends_with("FusedNode")));
}

DataType findDataType(std::string_view name)
{
    if (name == "float" || name == "double")
        return name == "float" ? DataType::Float32 : DataType::Float64;
    for (int code = 1; std::cmp_less_equal(code, std::to_underlying(DataType::Int2)); ++code) {
        if (toString(toDataType(code)) == name)
            return toDataType(code);
    }
    return DataType::Undefined;
}

/// `tensors` has one object per tensor, keyed by element type, as in [{"float": [1, 128]}].
std::vector<TensorType> readTensorTypes(const Json& tensors)
{
    std::vector<TensorType> types;
    for (const Json& tensor : tensors) {
        if (!tensor.is_object() || tensor.empty())
            continue;
        const std::string& typeName = tensor.begin().key();
        types.push_back({findDataType(typeName), getRequired<Shape>(tensor, typeName)});
        if (std::ranges::any_of(*types.back().shape, [](std::int64_t size) { return size < 0; }))
            throw Error("an event has the shape {}, with a negative size.", formatShape(*types.back().shape));
    }
    return types;
}

TraceEvent readEvent(const Json& json, std::string_view name)
{
    const auto startTime = getRequired<double>(json, "ts");
    const auto duration = getRequired<double>(json, "dur");
    if (duration < 0)
        throw Error("the event '{}' has a negative duration ({} µs).", name, duration);
    return {startTime,
            startTime + duration,
            getOptional<double>(json, "tid").value_or(0),
            {.name = std::string(name), .time = Microseconds(duration)}};
}

TraceEvent readOpEvent(const Json& json, std::string_view name)
{
    const Json& arguments = getMember(json, "args");
    TraceEvent event = readEvent(json, name);
    OrtRun::Op& op = event.op;
    op.type = getString(arguments, "op_name");
    op.provider = getString(arguments, "provider");
    op.device = getProviderDevice(op.provider);
    op.isHostTime = op.device != Device::Cpu;
    op.isPartition = isPartitionName(op);
    op.outputBytes = parseNumber<std::int64_t>(getString(arguments, "output_size")).value_or(0);
    op.inputTypes = readTensorTypes(getMember(arguments, "input_type_shape"));
    op.outputTypes = readTensorTypes(getMember(arguments, "output_type_shape"));
    return event;
}

void addEvent(const Json& json, TraceEvents& events)
{
    const std::string category = getString(json, "cat");
    std::string name =
        category == "Kernel" ? getString(getMember(json, "args"), "parent_name") : getString(json, "name");
    if (category == "Session" && name == "model_run") {
        events.runs.push_back(readEvent(json, name));
    } else if (category == "Api" && std::ranges::count(name, '&') >= 2) {
        name.resize(name.rfind('&')); // NODE&TYPE&SHADER
        name.resize(name.rfind('&'));
        events.shaders[name].push_back(readEvent(json, name));
    } else if (name.ends_with(kOpSuffix)) {
        name.resize(name.size() - kOpSuffix.size());
        if (category == "Node")
            events.ops.push_back(readOpEvent(json, name));
        else if (category == "Kernel")
            events.kernels[name].push_back(readEvent(json, name));
    }
}

/// If two events start in the same microsecond, the longer event encloses the shorter.
void sortEvents(std::vector<TraceEvent>& events)
{
    std::ranges::stable_sort(events, {},
                             [](const TraceEvent& event) { return std::pair(event.startTime, -event.endTime); });
}

} // namespace

TraceEvents readTraceEvents(std::string_view text)
{
    // ONNX Runtime escapes names only from version 1.31 on.
    const std::string escapedText = escapeJsonStrings(escapeJsonStrings(text, R"("name" :")", R"(","args" : {)"),
                                                      R"("parent_name" : ")", R"(_kernel_time")", R"("}})");
    TraceEvents events;
    try {
        forEachJsonElement(escapedText, [&](const Json& event) { addEvent(event, events); });
    } catch (const JsonSyntaxError& error) {
        throw Error("{} ONNX Runtime completes the file in end_profiling().", error.what());
    }
    sortEvents(events.runs);
    sortEvents(events.ops);
    std::ranges::for_each(events.kernels | std::views::values, sortEvents);
    std::ranges::for_each(events.shaders | std::views::values, sortEvents);
    return events;
}

} // namespace placelens::ort
