#include "backends/onnxruntime/placement/python_snippet.h"

#include "backends/onnxruntime/placement/layer_annotations.h"
#include "core/base/json.h"

#include <fmt/ranges.h>

#include <ranges>

namespace placelens::ort {
namespace {

constexpr std::string_view kSnippetHeader =
    "# Written by PlaceLens. create_session() applies the placement, and returns an object with run(None, inputs).\n";

constexpr std::string_view kSnippetImports = R"(from pathlib import Path

import onnxruntime as ort

DIRECTORY = Path(__file__).parent
)";

constexpr std::string_view kOpenSessionFunction = R"(for name, plugin, _ in PROVIDERS:
    if plugin and name not in {device.ep_name for device in ort.get_ep_devices()}:
        ort.register_execution_provider_library(name, plugin)


def open_session(file_name, providers, options):
    options.intra_op_num_threads = options.intra_op_num_threads or THREAD_COUNT
    builtin_providers = [(name, settings) for name, plugin, settings in providers if not plugin]
    for name, plugin, settings in providers:
        devices = [device for device in ort.get_ep_devices() if device.ep_name == name]
        if plugin:
            options.add_provider_for_devices([devices[int(settings.get("device_id", 0))]], settings)
        elif len(builtin_providers) < len(providers):
            options.add_provider(name, settings)
    if len(builtin_providers) < len(providers):
        return ort.InferenceSession(DIRECTORY / file_name, options)
    return ort.InferenceSession(DIRECTORY / file_name, options, [*builtin_providers, "CPUExecutionProvider"])
)";

constexpr std::string_view kAnnotatedSessionFunction = R"(

def create_session(options=None):
    options = options or ort.SessionOptions()
    if PROVIDERS:
        if [int(part) for part in ort.__version__.split(".")[:2]] < [1, 25]:
            raise RuntimeError("ONNX Runtime ignores the placement before version 1.25.")
        options.add_session_config_entry("{key}", f"{rule}")
    return open_session({file}, PROVIDERS, options)
)";

constexpr std::string_view kPlainSessionFunction = R"(

def create_session(options=None):
    return open_session({file}, PROVIDERS, options or ort.SessionOptions())
)";

constexpr std::string_view kPartitionedSessionClass = R"(

class PartitionedSession:
    """Runs one session for each partition. The partitions have the dimensions of the placement."""

    def __init__(self):
        self.sessions = []
        for file_name, uses_accelerator in PARTITIONS:
            options = ort.SessionOptions()
            options.add_session_config_entry("session.force_spinning_stop", "1")
            self.sessions.append(open_session(file_name, PROVIDERS if uses_accelerator else [], options))

    def run(self, output_names, inputs):
        for name, shape in INPUT_SHAPES.items():
            if list(inputs[name].shape) != shape:
                raise ValueError(f"{name} has the shape {inputs[name].shape}; expected {shape}.")
        values = dict(inputs)
        for session in self.sessions:
            names = [output.name for output in session.get_outputs()]
            values.update(zip(names, session.run(names, {i.name: values[i.name] for i in session.get_inputs()})))
        return [values[name] for name in output_names or OUTPUT_NAMES]


def create_session():
    return PartitionedSession()
)";

/// A JSON string, or an array or object of strings and integers, is also a Python literal.
std::string toPythonLiteral(const Json& json)
{
    return dumpJson(json, -1);
}

std::string renderProviders(std::span<const RuntimeProvider> providers)
{
    std::string text = "PROVIDERS = [  # Name, plugin library, options\n";
    for (const auto& [name, pluginPath, options] : providers)
        text += fmt::format("    ({}, {}, {}),\n", toPythonLiteral(name), toPythonLiteral(pluginPath),
                            toPythonLiteral(options));
    return text + "]\n";
}

} // namespace

const FileKind kSnippetKind{"a Python module that PlaceLens wrote", [](const std::filesystem::path& path) {
                                return readFileHeader(path).starts_with(kSnippetHeader);
                            }};

std::string renderPythonSnippet(const SnippetPlan& plan)
{
    constexpr std::string_view kInstalledProviders =
        R"(PROVIDERS = [(name, "", {}) for name in ort.get_available_providers() if not name.startswith(("CPU", "Azure"))]
)";
    std::string text =
        fmt::format("{}{}{}", kSnippetHeader, kSnippetImports,
                    plan.providers ? renderProviders(*plan.providers) : std::string(kInstalledProviders));
    text += fmt::format("THREAD_COUNT = {}\n", plan.threadCount);
    if (!plan.partitions.empty()) {
        text += fmt::format("INPUT_SHAPES = {}\n", toPythonLiteral(plan.inputShapes));
        text += fmt::format("OUTPUT_NAMES = {}\nPARTITIONS = [  # File, whether it uses the accelerator\n",
                            toPythonLiteral(plan.outputNames));
        for (const auto& [fileName, usesAccelerator] : plan.partitions)
            text += fmt::format("    ({}, {}),\n", toPythonLiteral(fileName), usesAccelerator ? "True" : "False");
        return fmt::format("{}]\n\n{}{}", text, kOpenSessionFunction, kPartitionedSessionClass);
    }
    return fmt::format(
        "{}\n{}{}", text, kOpenSessionFunction,
        fmt::format(fmt::runtime(plan.usesAnnotations ? kAnnotatedSessionFunction : kPlainSessionFunction),
                    fmt::arg("key", kLayerAssignmentKey), fmt::arg("rule", formatLayerAssignment("{PROVIDERS[0][0]}")),
                    fmt::arg("file", toPythonLiteral(plan.modelFileName))));
}

} // namespace placelens::ort
