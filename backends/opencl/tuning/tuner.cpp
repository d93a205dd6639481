#include "backends/opencl/tuning/tuner.h"

#include "backends/opencl/programs.h"
#include "backends/opencl/tuning/gemm_probe.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

namespace placelens::opencl {
namespace {

constexpr Microseconds kInfiniteTime(std::numeric_limits<double>::infinity());

/// The initial tiles. A CPU needs one work-item that fills its vector registers, and a GPU many small work-items.
std::vector<GemmTile> getSeedTiles(const GpuLimits& limits)
{
    const auto tileSpecs = limits.isCpu ? std::vector{"6x64 vector=16 cluster=64", "6x16 vector=8 cluster=64",
                                                      "12x32 vector=16 cluster=64", "24x16 vector=16 cluster=64"}
                                        : std::vector{"4x4 group=16x16 k=16 vector=4 local pad-lhs",
                                                      "8x8 group=16x16 k=8 vector=4 local double pad-lhs",
                                                      "2x4 group=16x8 k=32 vector=4 local pad-lhs split",
                                                      "4x4 group=4x16 k=4 vector=4",
                                                      "4x4 group=4x16 k=4 vector=4 image",
                                                      "1x4 group=1x64 k=8 vector=4 split"};
    return tileSpecs | std::views::transform(parseGemmTile) | std::ranges::to<std::vector>();
}

/// The tiles that differ from `tile` in one parameter, in descending order of expected speedup.
std::vector<GemmTile> listNeighbourTiles(const GemmTile& tile, const GpuLimits& limits)
{
    constexpr int kMaxResultsPerItem = 512;
    std::vector<GemmTile> neighbours;
    const auto addNeighbour = [&](const auto& mutateTile) {
        GemmTile candidate = tile;
        mutateTile(candidate);
        candidate.vectorWidth = std::gcd(std::gcd(candidate.vectorWidth, 16), candidate.itemColumnCount);
        const bool isValid = std::min({candidate.itemRowCount, candidate.itemColumnCount, candidate.groupRowCount,
                                       candidate.groupColumnCount, candidate.depthStep, candidate.clusterSize}) >= 1 &&
                             candidate.itemRowCount * candidate.itemColumnCount <= kMaxResultsPerItem &&
                             candidate.depthStep <= 64 && candidate.clusterSize <= 1024 &&
                             !(candidate.usesImage && (candidate.usesLocalMemory || candidate.usesSplitK));
        if (isValid)
            neighbours.push_back(candidate);
    };
    addNeighbour([](GemmTile& candidate) {
        candidate.clusterSize = candidate.clusterSize == 1 ? 8 : candidate.clusterSize / 8;
    });
    for (const auto sizeMember : {&GemmTile::itemColumnCount, &GemmTile::itemRowCount, &GemmTile::depthStep,
                                  &GemmTile::vectorWidth, &GemmTile::groupRowCount, &GemmTile::groupColumnCount}) {
        addNeighbour([&](GemmTile& candidate) { candidate.*sizeMember *= 2; });
        addNeighbour([&](GemmTile& candidate) { candidate.*sizeMember /= 2; });
    }
    addNeighbour([](GemmTile& candidate) { candidate.itemRowCount -= 2; });
    addNeighbour([](GemmTile& candidate) { candidate.usesSplitK = !candidate.usesSplitK; });
    if (!limits.isCpu) {
        addNeighbour([](GemmTile& candidate) { candidate.usesLocalMemory = !candidate.usesLocalMemory; });
        addNeighbour([](GemmTile& candidate) { candidate.usesImage = !candidate.usesImage; });
    }
    for (const auto flagMember : {&GemmTile::usesDoubleBuffer, &GemmTile::padsLhs, &GemmTile::padsRhs})
        addNeighbour([&](GemmTile& candidate) {
            candidate.*flagMember = candidate.usesLocalMemory && !(candidate.*flagMember);
        });
    return neighbours;
}

/// The tile search for one GEMM shape.
class ShapeSearch
{
public:
    ShapeSearch(const GemmShape& shape, int useCount, const GpuSetup& setup)
        : m_probe(shape)
        , m_limits(setup.limits)
        , m_result{{m_probe.getShape()}, useCount, kInfiniteTime}
    {
        // The currently selected tile is measured first, so that only a faster tile replaces that selection.
        GemmShape shapeWithoutImage = m_probe.getShape();
        shapeWithoutImage.imageRowCount = 0;
        tryFirstWorkingTile(setup, m_probe.getShape());
        tryFirstWorkingTile(setup, shapeWithoutImage);
        m_result.defaultTime = tryFirstWorkingTile({&getDefaultTuningTarget(), m_limits}, m_probe.getShape());
    }

    const TunedShape& getResult() const { return m_result; }
    bool hasResult() const { return m_fallbackTime < kInfiniteTime; }
    Microseconds getPotentialSaving() const { return m_result.bestTime * m_result.useCount; }

    bool isUntriedValidTile(const GemmTile& tile) const
    {
        const GemmTile fittedTile = shrinkTileToFit(tile, m_probe.getShape());
        return !m_times.contains(fittedTile) && checkTileSupport(fittedTile, m_probe.getShape(), m_limits).empty();
    }

    /// Returns whether m_result.row has changed.
    bool tryTile(const GemmTile& tile)
    {
        if (!isUntriedValidTile(tile))
            return false;
        const GemmTile fittedTile = shrinkTileToFit(tile, m_probe.getShape());
        const Microseconds time = m_times[fittedTile] = measureTile(fittedTile);
        if (const auto failure = m_failures.find(fittedTile); failure != m_failures.end())
            return failure->second.maxGroupSize > 0 &&
                   tryTile(shrinkWorkGroup(fittedTile, failure->second.maxGroupSize));
        constexpr double kImprovementThreshold = 0.97;
        const bool isBest = time < kImprovementThreshold * m_result.bestTime;
        const bool isFallback = !tile.usesImage && time < kImprovementThreshold * m_fallbackTime;
        if (isBest)
            std::tie(m_result.row.bestTile, m_result.bestTime) = std::tie(fittedTile, time);
        if (isFallback)
            std::tie(m_result.row.fallbackTile, m_fallbackTime) = std::tie(fittedTile, time);
        return isBest || isFallback;
    }

private:
    /// Returns the time of the tile that a run under `setup` would fall back to.
    Microseconds tryFirstWorkingTile(const GpuSetup& setup, const GemmShape& shape)
    {
        for (;;) {
            const GemmTile tile = setup.selectTile(shape, m_failures).tile;
            tryTile(tile);
            if (!m_failures.contains(tile) || tile == GemmTile())
                return m_times.at(tile);
        }
    }

    /// The median time of up to 9 runs, or the time of one run if `tile` is slow or at least 3 times slower than the
    /// best.
    Microseconds measureTile(const GemmTile& tile)
    try {
        constexpr Microseconds kMaxMeasurementTime(30000);
        const auto runKernel = m_probe.prepareBenchmark(tile, m_limits);
        std::vector times{runKernel()};
        for (Microseconds elapsedTime = times[0];
             times.size() < 9 && elapsedTime < kMaxMeasurementTime && times[0] < 3 * m_result.bestTime;)
            elapsedTime += times.emplace_back(runKernel());
        std::ranges::sort(times);
        return times[times.size() / 2];
    } catch (const KernelFault& fault) {
        m_failures[tile] = fault.getFailure();
        return kInfiniteTime;
    } catch (const Error&) {
        // Allocating a tile's scratch memory or image may fail. That aborts the search only if the best tile fails too.
        if (!hasResult())
            throw;
        m_probe.prepareBenchmark(m_result.row.bestTile, m_limits);
        return kInfiniteTime;
    }

    GemmProbe m_probe;
    GpuLimits m_limits;
    TunedShape m_result;
    Microseconds m_fallbackTime = kInfiniteTime;
    std::map<GemmTile, Microseconds> m_times;
    TileFailures m_failures;
};

/// Selects an untried neighbour of the best tile, for the shape with the highest potential saving per trial.
std::optional<std::pair<std::size_t, GemmTile>> selectNextCandidate(const std::vector<ShapeSearch>& searches,
                                                                    const std::vector<int>& trialCounts,
                                                                    const GpuLimits& limits)
{
    std::optional<std::pair<std::size_t, GemmTile>> nextCandidate;
    Microseconds maxPriority{};
    for (std::size_t shapeIndex = 0; shapeIndex < searches.size(); ++shapeIndex) {
        const ShapeSearch& search = searches[shapeIndex];
        const auto neighbours = listNeighbourTiles(search.getResult().row.bestTile, limits);
        const auto candidate =
            std::ranges::find_if(neighbours, [&](const auto& tile) { return search.isUntriedValidTile(tile); });
        if (const Microseconds priority = search.getPotentialSaving() / (1 + trialCounts[shapeIndex]);
            candidate != neighbours.end() && priority > maxPriority) {
            maxPriority = priority;
            nextCandidate = {shapeIndex, *candidate};
        }
    }
    return nextCandidate;
}

} // namespace

std::vector<TunedShape> tuneShapes(const std::map<GemmShape, int>& useCounts, const GpuSetup& setup,
                                   Microseconds timeBudget, const std::function<void(const TunedRow&)>& onImprovement,
                                   const ProgressCallback& progress)
{
    const auto startTime = std::chrono::steady_clock::now();
    const auto hasRemainingBudget = [&] {
        const double budgetFraction = (std::chrono::steady_clock::now() - startTime) / timeBudget;
        progress("Tuning", std::min(budgetFraction, 1.0));
        return budgetFraction < 1;
    };
    const auto tryCandidate = [&](ShapeSearch& search, const GemmTile& tile) {
        const bool isImprovement = hasRemainingBudget() && search.tryTile(tile) && search.hasResult();
        if (isImprovement)
            onImprovement(search.getResult().row);
        return isImprovement;
    };

    std::vector<std::pair<GemmShape, int>> shapes(useCounts.begin(), useCounts.end());
    std::ranges::sort(shapes, std::greater(),
                      [](const auto& shape) { return shape.first.computeFlops() * shape.second; });
    const std::vector<GemmTile> seedTiles = getSeedTiles(setup.limits);
    std::vector<ShapeSearch> searches;
    for (const auto& [shape, useCount] : shapes) {
        if (!hasRemainingBudget())
            break;
        ShapeSearch& search = searches.emplace_back(shape, useCount, setup);
        if (search.hasResult())
            onImprovement(search.getResult().row);
        tryCandidate(search, seedTiles.front());
    }

    // Compile time dominates kernel time, so each compiled tile is benchmarked on all shapes.
    const auto tryTileOnAllShapes = [&](const GemmTile& tile) {
        for (ShapeSearch& search : searches)
            tryCandidate(search, tile);
    };
    std::ranges::for_each(seedTiles, tryTileOnAllShapes);
    std::vector<int> trialCounts(searches.size());
    for (auto nextCandidate = selectNextCandidate(searches, trialCounts, setup.limits);
         nextCandidate && hasRemainingBudget();
         nextCandidate = selectNextCandidate(searches, trialCounts, setup.limits)) {
        ++trialCounts[nextCandidate->first];
        if (tryCandidate(searches[nextCandidate->first], nextCandidate->second))
            tryTileOnAllShapes(nextCandidate->second);
    }
    return searches | std::views::filter(&ShapeSearch::hasResult) | std::views::transform(&ShapeSearch::getResult) |
           std::ranges::to<std::vector>();
}

} // namespace placelens::opencl
