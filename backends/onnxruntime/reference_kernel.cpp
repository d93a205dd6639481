#include "backends/onnxruntime/reference_kernel.h"

#include "backends/onnxruntime/deviations.h"
#include "backends/onnxruntime/ort_session.h"
#include "core/base/error.h"
#include "core/cost/work.h"
#include "core/model/inner_matmuls.h"
#include "core/model/opsets.h"
#include "core/model/random_ops.h"
#include "core/model/runtime_shapes.h"

#include <omp.h>

#include <ranges>

namespace placelens::ort {
namespace {

/// This limit covers the constant shapes, axes and scales that ONNX Runtime requires at kernel creation.
constexpr std::int64_t kMaxEmbeddedConstantBytes = 4096;

/// The input bindings or the output bindings of a session.
class IoBindings
{
public:
    IoBindings(const Graph& graph, const std::vector<ValueId>& values, std::vector<std::string> names)
        : m_names(std::move(names))
        , m_views(values.size())
        , m_addresses(values.size())
        , m_handles(values.size())
    {
        for (std::size_t index = 0; index < values.size(); ++index) {
            m_types.push_back(graph.getType(values[index]));
            m_cNames.push_back(m_names[index].c_str());
        }
    }

    std::size_t size() const { return m_types.size(); }
    const TensorType& getType(std::size_t index) const { return m_types[index]; }
    const char* const* getNames() const { return m_cNames.data(); }

    /// Recreates the Ort::Value view of a static operand only if the operand's address has changed.
    OrtValue** bindBuffers(std::span<const Buffer> buffers)
    {
        for (std::size_t index = 0; index < size(); ++index) {
            void* address = buffers[index].as<void>();
            if (m_types[index].isStatic() && (!m_views[index] || m_addresses[index] != address))
                m_views[index] = viewAsOrtValue(m_types[index], address);
            m_addresses[index] = address;
            m_handles[index] = m_types[index].isStatic() ? m_views[index] : getRuntimeValue(index);
        }
        return m_handles.data();
    }

    /// Clears the non-static outputs, so that ONNX Runtime allocates them.
    void clearRuntimeValues()
    {
        for (std::size_t index = 0; index < size(); ++index) {
            if (!m_types[index].isStatic()) {
                getRuntimeValue(index) = Ort::Value();
                m_handles[index] = nullptr;
            }
        }
    }

    void adoptRuntimeValues()
    {
        for (std::size_t index = 0; index < size(); ++index) {
            if (!m_types[index].isStatic())
                getRuntimeValue(index) = Ort::Value(m_handles[index]);
        }
    }

private:
    Ort::Value& getRuntimeValue(std::size_t index) { return *static_cast<Ort::Value*>(m_addresses[index]); }

    std::vector<std::string> m_names;
    std::vector<const char*> m_cNames;
    std::vector<TensorType> m_types;
    std::vector<Ort::Value> m_views;
    std::vector<void*> m_addresses;
    std::vector<OrtValue*> m_handles;
};

Ort::Session openSessionOrThrow(const Node& node, const SingleNodeModel& model, bool usesAllThreads)
{
    try {
        return openNodeSession(model, usesAllThreads ? std::optional(omp_get_max_threads()) : std::nullopt);
    } catch (const Ort::Exception& error) {
        const bool isOpsetTooNew = node.domain.empty() && node.opset > kMaxRuntimeOpset;
        throw Error("neither PlaceLens nor ONNX Runtime has a kernel for it at opset {}, so the model can be placed "
                    "but not run. {}",
                    node.opset,
                    isOpsetTooNew ? fmt::format("Export it at opset {} or lower.", kMaxRuntimeOpset)
                                  : "ONNX Runtime error: " + describeOrtError(error));
    }
}

/// `handle` must hold a numeric tensor and outlive the returned view.
Tensor viewAsTensor(const OrtValue* handle)
{
    return {getOrtValueType(handle), Ort::ConstValue(handle).GetTensorRawData(), nullptr};
}

class NodeSession
{
public:
    NodeSession(const Graph& graph, const Node& node, const SingleNodeModel& model, bool usesAllThreads)
        : m_session(openSessionOrThrow(node, model, usesAllThreads))
        , m_inputs(graph, model.inputs, m_session.GetInputNames())
        , m_outputs(graph, model.outputs, m_session.GetOutputNames())
        , m_node(node)
        , m_needsRangeCheck(needsIntegerRangeCheck(graph, node))
    {}

    void run(const Frame& frame)
    {
        OrtValue** inputs = m_inputs.bindBuffers(frame.inputs);
        OrtValue** outputs = m_outputs.bindBuffers(frame.outputs);
        m_outputs.clearRuntimeValues();
        if (m_needsRangeCheck)
            checkIntegerOperands(m_node, std::span(inputs, m_inputs.size()) | std::views::transform(viewAsTensor) |
                                             std::ranges::to<std::vector>());
        if (const Ort::Status status = runSession(inputs, outputs); !status.IsOK()) {
            checkOutputShapes(inputs);
            throw Error("{}", describeOrtError(Ort::Exception(status.GetErrorMessage(), status.GetErrorCode())));
        }
        m_outputs.adoptRuntimeValues();
        if (m_needsRangeCheck)
            checkFloat64Representability(m_node, viewAsTensor(outputs[0]));
    }

private:
    Ort::Status runSession(OrtValue** inputs, OrtValue** outputs)
    {
        return Ort::Status(Ort::GetApi().Run(m_session, nullptr, m_inputs.getNames(), inputs, m_inputs.size(),
                                             m_outputs.getNames(), m_outputs.size(), outputs));
    }

    /// No status code identifies an output shape mismatch, so this reruns without output buffers and compares shapes.
    void checkOutputShapes(OrtValue** inputs)
    {
        std::vector<OrtValue*> handles(m_outputs.size());
        if (!runSession(inputs, handles.data()).IsOK())
            return;
        const std::vector<Ort::Value> results(handles.begin(), handles.end());
        for (std::size_t index = 0; index < results.size(); ++index) {
            const TensorType& expectedType = m_outputs.getType(index);
            const TensorType actualType = getOrtValueType(results[index]);
            if (!expectedType.isStatic() || actualType == expectedType)
                continue;
            if (m_node.hasRuntimeShapes)
                throw ShapeMismatchError("its output is {}, but was {} in an earlier run.", formatType(actualType),
                                         formatType(expectedType));
            throw Error("ONNX Runtime gives {}, where ONNX's shape inference gives {}.", formatType(actualType),
                        formatType(expectedType));
        }
    }

    Ort::Session m_session;
    IoBindings m_inputs;
    IoBindings m_outputs;
    Node m_node;
    bool m_needsRangeCheck;
};

/// A random op still executes, so that its time is measured, but every run returns the first result. Otherwise runs
/// would not be reproducible, including the shapes that depend on that result.
void replayFirstResult(Kernel& kernel, std::size_t outputIndex, std::size_t byteCount)
{
    kernel.run = [runOriginalKernel = std::move(kernel.run), firstResult = std::vector<std::byte>(), outputIndex,
                  byteCount](const Frame& frame) mutable {
        runOriginalKernel(frame);
        const std::span result(frame.outputs[outputIndex].as<std::byte>(), byteCount);
        if (firstResult.empty())
            firstResult.assign_range(result);
        std::ranges::copy(firstResult, result.begin());
    };
}

std::int64_t getMaxEmbeddedBytes(const Graph& graph, const Node& node, bool usesAllThreads)
{
    if (needsIntegerRangeCheck(graph, node))
        return kDisableEmbedding; // The range check covers only the session's inputs.
    // ONNX Runtime packs only the weights that are embedded in the model.
    const bool packsWeights = usesAllThreads || (graph.hasKnownSizes(node) && !getInnerMatMuls(graph, node).empty());
    return packsWeights ? std::numeric_limits<std::int64_t>::max() : kMaxEmbeddedConstantBytes;
}

} // namespace

Kernel makeReferenceKernel(const Graph& graph, const Node& node)
{
    const bool usesAllThreads = isComputeIntensive(graph, node);
    const SingleNodeModel model =
        makeSingleNodeModel(graph, node, getMaxEmbeddedBytes(graph, node, usesAllThreads), avoidDeviations);
    Kernel kernel{.name = "reference:" + node.opType};
    for (const ValueId input : model.inputs)
        kernel.inputs.push_back({input});
    for (const ValueId output : model.outputs)
        kernel.outputs.push_back({output});
    kernel.run = [session = std::make_shared<NodeSession>(graph, node, model, usesAllThreads)](const Frame& frame) {
        session->run(frame);
    };
    for (std::size_t output = 0; node.proto && containsRandomOp(*node.proto) && output < model.outputs.size();
         ++output) {
        if (const TensorType& type = graph.getType(model.outputs[output]); type.isStatic())
            replayFirstResult(kernel, output, static_cast<std::size_t>(type.getByteSize()));
    }
    return kernel;
}

} // namespace placelens::ort
