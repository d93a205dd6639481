// Compares estimated with measured times on the host CPU: bench_estimates MODELS_DIRECTORY [MODEL_NAME]...
// Uses the stored calibration, and first runs a full calibration if none is stored.

#include "app/service/calibration.h"
#include "app/service/workspace.h"
#include "backends/cpu/calibration/cpu_calibration.h"
#include "backends/cpu/cpu_options.h"
#include "backends/runtime/calibration_store.h"
#include "core/base/text.h"
#include "core/model/model.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace placelens::bench {
namespace {

/// Dimension names vary between exporters, so they match by prefix: "seq" also binds "sequence_length".
std::set<DimBindings> makeDimBindings(const std::filesystem::path& model)
{
    const std::vector<std::string> names = Model(model).getSymbolicDims();
    std::set<DimBindings> shapes;
    for (const auto& [batch, sequence] : {std::pair(1, 1), {1, 7}, {1, 128}, {1, 384}, {8, 48}}) {
        DimBindings dims;
        for (const std::string& name : names) {
            if (name.starts_with("batch") || name.starts_with("seq"))
                dims[name] = name.starts_with("batch") ? batch : sequence;
        }
        shapes.insert(dims);
    }
    return shapes;
}

/// Retries `request` up to kMaxAttempts times, because CPU contention invalidates the comparison with the estimate.
Totals runWithoutContention(const Request& request)
{
    constexpr int kMaxAttempts = 4;
    const int threadCount = cpu::getHostKernels(cpu::getCpuOptions(request.providerOptions)).threadCount;
    for (int attempt = 1;; ++attempt) {
        const bool wasContended = cpu::areCoresContended(threadCount);
        Totals total = Workspace().runModel(request, ignoreProgress).report.total;
        const bool isStable = total.time->interquartileRange < total.time->median / 4;
        if (attempt == kMaxAttempts || (isStable && !wasContended && !cpu::areCoresContended(threadCount)))
            return total;
    }
}

void runBenchmark(const std::filesystem::path& directory, const std::set<std::string>& modelNames)
{
    std::vector<std::string> messages;
    if (CalibrationStore(cpu::describeMachine({})).load(messages).value_or(Calibration()).isRough)
        fmt::print("{}\n\n", calibrateLocalMachine({}, ignoreProgress));

    std::set<std::filesystem::path> models;
    for (const std::filesystem::path& file : std::filesystem::directory_iterator(directory)) {
        if (file.extension() == ".onnx" && (modelNames.empty() || modelNames.contains(file.stem())))
            models.insert(file);
    }

    std::vector<std::pair<Request, Totals>> cases;
    for (const auto& model : models) {
        for (const DimBindings& dims : makeDimBindings(model)) {
            const Request request{.model = model, .target = "cpu", .dims = dims};
            cases.emplace_back(request, runWithoutContention(request));
        }
    }

    // A second measurement shows how much of the estimate error may be run-to-run variation.
    fmt::print("| Model | Shape | Estimated | Measured | Error | Per-op error | Second measurement |\n"
               "|---|---|--:|--:|--:|--:|--:|\n");
    int accurateCount = 0;
    int reproducibleCount = 0;
    double opErrorSum = 0;
    for (const auto& [request, total] : cases) {
        const double drift = runWithoutContention(request).time->median / total.time->median - 1;
        std::vector<std::string> shape;
        for (const auto& [name, size] : request.dims)
            shape.push_back(fmt::format("{} {}", name, size));
        fmt::print("| {} | {} | {} | {} | {:+.1f}% | {:.1f}% | {:+.1f}% |\n",
                   std::filesystem::path(request.model).stem().string(), fmt::join(shape, ", "),
                   formatTime(total.estimatedTime), formatTime(total.time->median), 100 * *total.estimateError,
                   100 * *total.perOpError, 100 * drift);
        accurateCount += std::abs(*total.estimateError) <= 0.1 ? 1 : 0;
        reproducibleCount += std::abs(drift) <= 0.1 ? 1 : 0;
        opErrorSum += *total.perOpError;
    }
    fmt::print("\nOf {} cases, {} estimates and {} second measurements are within 10%. The per-op error, weighted by "
               "time, is {:.1f}% on average.\n",
               cases.size(), accurateCount, reproducibleCount, 100 * opErrorSum / static_cast<double>(cases.size()));
}

} // namespace
} // namespace placelens::bench

int main(int argc, char** argv)
try {
    if (argc < 2) {
        fmt::print(stderr, "usage: bench_estimates MODELS_DIRECTORY [MODEL_NAME]...\n");
        return 2;
    }
    placelens::bench::runBenchmark(argv[1], {argv + 2, argv + argc});
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}
