#pragma once

#include "backends/opencl/launch.h"
#include "backends/opencl/tuning/tile_selection.h"
#include "core/cost/cost_table.h"

#include <expected>

namespace placelens::opencl {

/// The launches of one fused op. Legality checks, cost estimation, validation and execution all use this lowering.
struct LoweredOp
{
    std::vector<Launch> launches; // Empty for a view.
    std::size_t scratchBytes = 0;
    std::optional<GemmShape> gemmShape;
    TileChoice tileChoice; // The tile selected for `gemmShape`.
    std::vector<std::string> insertedOps;

    /// Joins the source names of `launches`, for example "opencl:unfold + gemm".
    std::string getKernelName() const;
    /// Returns a key that is equal for all fused ops that run the same programs.
    std::string getConfigurationKey() const;
    /// Like getConfigurationKey(), but the key also includes the launch arguments and work-group counts.
    std::string getInvocationKey() const;
};

/// Lowers the ops of one graph to launches. Requires no device and reads no weights.
class Lowering
{
public:
    /// `graph` and `setup` must outlive this object.
    Lowering(const Graph& graph, const GpuSetup& setup)
        : m_graph(graph)
        , m_setup(setup)
    {}

    /// `steps` is one node, or the steps of a fusion from findFusions(). The rejection names the missing kernel.
    std::expected<LoweredOp, Rejection> lowerSteps(std::span<const Node> steps,
                                                   const TileFailures& tileFailures = {}) const;

    std::vector<Fusion> findFusions() const;

    /// The graph with float16 upcast to float32, the kernels' compute type.
    const Graph& getComputeGraph() const { return m_graph.upcastGraph ? *m_graph.upcastGraph : m_graph; }

private:
    const Graph& m_graph;
    const GpuSetup& m_setup;
};

} // namespace placelens::opencl
