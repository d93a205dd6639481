#include "backends/opencl/tuning/tile_details.h"

#include "backends/opencl/opencl_backend.h"
#include "backends/runtime/gpu_device.h"

#include <fmt/format.h>

#include <cmath>

namespace placelens::opencl {
namespace {

constexpr auto kTileKey = "tile";

} // namespace

void addTileDetails(Report& report, const Graph& graph, const Plan& plan, const GpuSetup& setup,
                    const KnownFaults* faults)
{
    const Lowering lowering(graph, setup);
    for (const FusedOp& fusedOp : plan.fusedOps) {
        if (fusedOp.device != kGpu)
            continue;
        OpRow& row = report.ops[fusedOp.anchor];
        const std::span<const Node> steps = getSteps(graph, fusedOp);
        const auto loweredOp = faults ? faults->lowerStepsWithFallback(lowering, steps) : lowering.lowerSteps(steps);
        if (!loweredOp) {
            row.reason += fmt::format(". The vendor's runtime has the op, though {}", loweredOp.error().toString());
        } else if (loweredOp->gemmShape) {
            const TileChoice& choice = loweredOp->tileChoice;
            row.providerDetails[kTileKey] = {{"shape", formatGemmShape(*loweredOp->gemmShape)},
                                             {"parameters", formatGemmTile(choice.tile)},
                                             {"row", choice.matchedRow},
                                             {"distance", choice.distance ? Property(*choice.distance) : Property()},
                                             {"extrapolated", choice.isExtrapolated},
                                             {"fallback_reason", choice.fallbackReason}};
        }
    }
}

std::vector<DetailField> describeTile(const OpRow& row)
{
    const auto it = row.providerDetails.find(kTileKey);
    if (it == row.providerDetails.end())
        return {};
    const Properties& tile = it->second;
    const auto getText = [&](std::string_view key) { return getProperty<std::string>(tile, key); };

    std::string origin = getText("row");
    if (const double distance = getProperty(tile, "distance", -1.0); distance >= 0)
        origin += fmt::format(", at distance {:.6g}", std::round(distance * 10) / 10);
    if (getProperty<bool>(tile, "extrapolated"))
        origin += ", extrapolated";

    std::vector<DetailField> fields{{"Tile", fmt::format("{}, for {}", getText("parameters"), getText("shape"))},
                                    {"Matched", std::move(origin)}};
    if (std::string reason = getText("fallback_reason"); !reason.empty())
        fields.push_back({"Fallback reason", std::move(reason), true});
    return fields;
}

} // namespace placelens::opencl
