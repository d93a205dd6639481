// Tunes the OpenCL GEMM for the models' shapes, and times it against DEFAULT and CLBlast on the same device.
// usage: bench_gemm MODELS_DIRECTORY [TUNING_SECONDS]

#include "backends/onnxruntime/ort_evaluator.h"
#include "backends/opencl/api.h"
#include "backends/opencl/devices.h"
#include "backends/opencl/tuning/gemm_probe.h"
#include "backends/opencl/tuning/graph_tuning.h"
#include "backends/opencl/tuning/local_setup.h"
#include "backends/opencl/tuning/tuner.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/bind.h"
#include "core/model/model.h"
#include "core/profile/timing.h"

#include <clblast.h>

#include <cmath>

namespace {

using namespace placelens;

std::map<opencl::GemmShape, int> collectGemmShapes(const std::filesystem::path& directory)
{
    const DimBindings textDims{{"batch", 1}, {"seq", 128}};
    const std::map<std::string, DimBindings> models{{"resnet50", {}},   {"mobilenet_v2", {}},
                                                    {"vit_b_16", {}},   {"bert_base", textDims},
                                                    {"gpt2", textDims}, {"llama_135m", textDims}};
    std::map<opencl::GemmShape, int> shapeCounts;
    for (const auto& [name, dims] : models) {
        const auto graph =
            bindGraph(std::make_shared<const Model>(directory / (name + ".onnx")), dims, ort::makeOrtEvaluator());
        for (const auto& [shape, count] : opencl::countGemmShapes(*graph))
            shapeCounts[shape] += count;
    }
    return shapeCounts;
}

std::function<void()> prepareClBlast(const opencl::GemmShape& shape)
{
    const auto toSize = [](std::int64_t size) { return static_cast<std::size_t>(size); };
    const std::size_t m = toSize(shape.m);
    const std::size_t n = toSize(shape.n);
    const std::size_t k = toSize(shape.k);
    const std::size_t batch = toSize(shape.batchSize);
    const auto makeOnesBuffer = [&](std::size_t size) {
        std::vector<float> values(batch * size, 1);
        return cl::Buffer(opencl::getSession().context, values.begin(), values.end(), false);
    };
    return [=, a = makeOnesBuffer(m * k), b = makeOnesBuffer(k * n), c = makeOnesBuffer(m * n)] {
        using enum clblast::Transpose;
        constexpr auto kLayout = clblast::Layout::kRowMajor;
        const auto [transposeA, strideA] = shape.adjLhs ? std::pair(kYes, m) : std::pair(kNo, k);
        const auto [transposeB, strideB] = shape.adjRhs ? std::pair(kYes, k) : std::pair(kNo, n);
        cl::CommandQueue& queue = opencl::getSession().queue;
        const auto status = batch == 1 ? clblast::Gemm(kLayout, transposeA, transposeB, m, n, k, 1.0F, a(), 0, strideA,
                                                       b(), 0, strideB, 0.0F, c(), 0, n, &queue())
                                       : clblast::GemmStridedBatched(kLayout, transposeA, transposeB, m, n, k, 1.0F,
                                                                     a(), 0, strideA, m * k, b(), 0, strideB, k * n,
                                                                     0.0F, c(), 0, n, m * n, batch, &queue());
        if (status != clblast::StatusCode::kSuccess)
            throw Error("CLBlast returned status {}", std::to_underlying(status));
        queue.finish();
    };
}

/// Returns the median host time of each of `implementations`, run interleaved. The first round is a warm-up.
std::array<Microseconds, 3> measureInterleaved(const std::array<std::function<void()>, 3>& implementations)
{
    std::array<std::vector<Microseconds>, 3> samples;
    for (int round = 0; round < 4; ++round) {
        for (std::size_t index = 0; index < implementations.size(); ++index) {
            const auto start = std::chrono::steady_clock::now();
            implementations[index]();
            if (round > 0)
                samples[index].emplace_back(std::chrono::steady_clock::now() - start);
        }
    }
    return {summarizeSamples(samples[0]).median, summarizeSamples(samples[1]).median,
            summarizeSamples(samples[2]).median};
}

} // namespace

int main(int argc, char** argv)
try {
    const std::vector<std::string> arguments(argv, argv + argc);
    const std::chrono::seconds budget(arguments.size() > 2 ? std::stoi(arguments[2]) : 120);
    const auto shapeCounts = collectGemmShapes(arguments.at(1));
    std::vector<std::string> notices;
    opencl::GpuSetup tunedSetup = opencl::makeLocalGpuSetup({}, notices);
    tunedSetup.tunedRows.clear();
    const opencl::GpuSetup defaultSetup{&opencl::getDefaultTuningTarget(), tunedSetup.limits};
    for (const opencl::TunedShape& tunedShape :
         opencl::tuneShapes(shapeCounts, tunedSetup, budget, [](const opencl::TunedRow& /*row*/) {}, ignoreProgress))
        tunedSetup.tunedRows.push_back(tunedShape.row);

    fmt::print("{}, {}. {} of {} shapes tuned in {} s. CLBlast is as installed, and not tuned.\n\n",
               opencl::requireDevice().getLabel(), opencl::requireDevice().driver, tunedSetup.tunedRows.size(),
               shapeCounts.size(), budget.count());
    fmt::print("| M×N×K | Tile | Tuned | GFLOP/s | Over DEFAULT | Over CLBlast |\n|---|---|--:|--:|--:|--:|\n");
    double defaultLogSpeedupSum = 0;
    double clBlastLogSpeedupSum = 0;
    for (const auto& [shape, count] : shapeCounts) {
        const opencl::GemmProbe probe(shape);
        const opencl::GemmTile tile = tunedSetup.selectTile(probe.getShape()).tile;
        const auto [tunedTime, defaultTime, clBlastTime] = measureInterleaved(
            {probe.prepareBenchmark(tile, tunedSetup.limits),
             probe.prepareBenchmark(defaultSetup.selectTile(shape).tile, tunedSetup.limits), prepareClBlast(shape)});
        defaultLogSpeedupSum += std::log(defaultTime / tunedTime);
        clBlastLogSpeedupSum += std::log(clBlastTime / tunedTime);
        fmt::print("| {} | {} | {} | {:.0f} | {:.1f}× | {:.1f}× |\n", opencl::formatGemmShape(shape),
                   opencl::formatGemmTile(tile), formatTime(tunedTime), shape.computeFlops() / tunedTime.count() / 1e3,
                   defaultTime / tunedTime, clBlastTime / tunedTime);
    }
    const auto shapeCount = static_cast<double>(shapeCounts.size());
    fmt::print("| Geometric mean | | | | {:.1f}× | {:.1f}× |\n", std::exp(defaultLogSpeedupSum / shapeCount),
               std::exp(clBlastLogSpeedupSum / shapeCount));
} catch (const std::exception& error) {
    std::fprintf(stderr, "bench_gemm: %s\n", error.what()); // NOLINT(modernize-use-std-print): it must not throw.
    return 1;
}
