#include "backends/cpu/cpu_backend.h"

#include "backends/cpu/formats.h"
#include "backends/cpu/host_kernel.h"
#include "backends/cpu/thread_count.h"
#include "backends/onnxruntime/ort_reference.h"
#include "backends/runtime/verify.h"
#include "core/base/error.h"

#include <omp.h>

namespace placelens::cpu {
namespace {

class CpuBackend : public HostBackend
{
public:
    CpuBackend(std::shared_ptr<const Graph> graph, const CpuOptions& options)
        : m_graph(std::move(graph))
        , m_options(options)
    {}

    Kernel prepare(const KernelRequest& request) override
    {
        if (m_options.precision == Precision::Bf16 && !hasNativeBf16())
            throw Error("This CPU has no bf16 instructions (AVX512-BF16). Use the precision f32.");
        const KernelContext context{*m_graph, m_options, [this](ValueId value) { return m_graph->getConstant(value); },
                                    request.inputFormats};
        return makeHostKernel(context, request.fusedOp, request.anyFormatOutputs);
    }

    std::size_t getByteSize(const Operand& operand) const override { return getHostByteSize(*m_graph, operand); }

    Kernel prepareReadback(const Operand& operand) override { return makeReorder(*m_graph, operand, {}); }

    double getRoundingTolerance() const override { return m_options.precision == Precision::Bf16 ? kBf16Tolerance : 0; }

    /// Without VNNI, ONNX Runtime's own sums of uint8 × int8 products saturate.
    bool matchesReference(const Node& node) const override
    {
        return hasExactInt8() || !node.opType.starts_with("QLinear");
    }

    /// oneDNN and PlaceLens's loops share OpenMP's thread pool, whose size is a property of the calling thread.
    void configureThreadPool() const override { omp_set_num_threads(resolveThreadCount(m_options.threadCount)); }

    std::unique_ptr<HostBackend> createF32Baseline() const override
    {
        return std::make_unique<CpuBackend>(
            m_graph, CpuOptions{.threadCount = m_options.threadCount, .isFusionEnabled = m_options.isFusionEnabled});
    }

    const ReferenceRuntime& getReferenceRuntime() const override { return ort::getReferenceRuntime(); }

private:
    std::shared_ptr<const Graph> m_graph;
    CpuOptions m_options;
};

} // namespace

std::unique_ptr<HostBackend> makeCpuBackend(std::shared_ptr<const Graph> graph, const CpuOptions& options)
{
    return std::make_unique<CpuBackend>(std::move(graph), options);
}

} // namespace placelens::cpu
