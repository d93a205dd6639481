#include "backends/opencl/tuning/graph_tuning.h"

#include "backends/opencl/devices.h"
#include "backends/opencl/gpu_plan.h"
#include "backends/opencl/opencl_backend.h"
#include "backends/opencl/tuning/local_setup.h"
#include "backends/opencl/tuning/tuner.h"
#include "backends/opencl/tuning/tuning_store.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/text_table.h"

#include <fmt/ranges.h>

#include <cmath>

namespace placelens::opencl {
namespace {

std::string renderTunedShapes(const std::vector<TunedShape>& shapes)
{
    using enum TextTable::Alignment;
    TextTable table({{"M×N×K"}, {"Uses", Right}, {"DEFAULT", Right}, {"Tuned", Right}, {"Speedup", Right}, {"Tile"}});
    Microseconds defaultTime{};
    Microseconds tunedTime{};
    const auto formatSpeedup = [](Microseconds baselineTime, Microseconds improvedTime) {
        return std::isfinite(baselineTime.count()) ? fmt::format("{:.1f}×", baselineTime / improvedTime) : "unknown";
    };
    for (const TunedShape& shape : shapes) {
        table.addRow({formatGemmShape(shape.row.shape), std::to_string(shape.useCount),
                      std::isfinite(shape.defaultTime.count()) ? formatTime(shape.defaultTime) : "failed",
                      formatTime(shape.bestTime), formatSpeedup(shape.defaultTime, shape.bestTime),
                      formatGemmTile(shape.row.bestTile)});
        defaultTime += shape.useCount * shape.defaultTime;
        tunedTime += shape.useCount * shape.bestTime;
    }
    return fmt::format("Tuned {} on {}. They take {} in a run, and the speedup over DEFAULT is {}.\n\n{}",
                       formatCount(shapes.size(), "shape"), requireDevice().getLabel(), formatTime(tunedTime),
                       formatSpeedup(defaultTime, tunedTime), table.render());
}

} // namespace

std::map<GemmShape, int> countGemmShapes(const Graph& graph)
{
    const GpuSetup setup{&getDefaultTuningTarget()};
    const Lowering lowering(graph, setup);
    const GpuPlan gpuPlan(graph, lowering);
    std::map<GemmShape, int> shapeCounts;
    for (const FusedOp& fusedOp : gpuPlan.plan.fusedOps) {
        if (auto loweredOp = lowering.lowerSteps(getSteps(graph, fusedOp)); loweredOp && loweredOp->gemmShape) {
            loweredOp->gemmShape->imageRowCount = 0;
            ++shapeCounts[*loweredOp->gemmShape];
        }
    }
    return shapeCounts;
}

std::string tuneGraph(const Graph& graph, std::chrono::duration<double> timeBudget, const ProgressCallback& progress)
{
    const auto shapeCounts = countGemmShapes(graph);
    if (shapeCounts.empty())
        throw Error("there is nothing to tune: the model has no MatMul, Gemm or Conv that runs on OpenCL.");
    std::vector<std::string> notes = graph.assumptions;
    const auto shapes = tuneShapes(shapeCounts, makeLocalGpuSetup({}, notes), timeBudget, storeTunedRow, progress);
    if (shapes.empty())
        throw Error("no tile produced correct results on {} within the budget of {:g} s.", requireDevice().name,
                    timeBudget.count());
    if (shapes.size() < shapeCounts.size())
        notes.push_back(fmt::format("{} of the {} shapes are not tuned. Increase the time limit (`--budget`).",
                                    shapeCounts.size() - shapes.size(), shapeCounts.size()));
    notes.push_back(
        fmt::format("Stored in {}. Run `placelens calibrate --target opencl` for accurate estimates with these tiles.",
                    getTunedRowsPath().string()));
    return fmt::format("{}\n{}", renderTunedShapes(shapes), fmt::join(notes, "\n"));
}

} // namespace placelens::opencl
