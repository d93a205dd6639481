#include "core/cost/calibration_file.h"

#include "core/base/files.h"
#include "core/base/json_archive.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace placelens {
namespace {

constexpr std::string_view kCalibrationFormat = "placelens-calibration";
constexpr int kCalibrationVersion = 1;

template <typename Archive>
void mapKernelSample(Archive& archive, Mapped<Archive, KernelSample> sample)
{
    auto& features = sample.features;
    archive.mapRequired("family", features.family, NameCodec<KernelFamily, parseKernelFamily>());
    archive.mapRequired("op", features.op);
    archive.mapRequired("sizes", features.sizes);
    archive.mapRequired("loops", features.loopCount, NonNegativeCodec());
    archive.mapRequired("flops", features.flops, NonNegativeCodec());
    archive.mapOptional("calls", features.callCount, NonNegativeCodec());
    archive.mapOptional("idle_flops", features.paddingFlops, NonNegativeCodec());
    archive.mapRequired("transcendentals", features.transcendentalCount, NonNegativeCodec());
    archive.mapRequired("activation_bytes", features.activationBytes, NonNegativeCodec());
    archive.mapRequired("weight_bytes", features.weightBytes, NonNegativeCodec());
    archive.mapRequired("model_weight_bytes", features.modelWeightBytes, NonNegativeCodec());
    archive.mapRequired("time_us", sample.time, NonNegativeCodec());
    if (Archive::kIsReading && std::ranges::any_of(features.sizes, [](double size) { return size < 1; }))
        throw Error(R"(a sample of '{}' has "sizes" [{}]; each must be at least 1.)", features.op,
                    fmt::join(features.sizes, ", "));
}

template <typename Archive>
void mapCalibration(Archive& archive, Mapped<Archive, Calibration> calibration,
                    std::string_view machineDescription = {})
{
    archive.mapFormat(kCalibrationFormat, kCalibrationVersion);
    archive.writeDerivedMember("machine", machineDescription);
    archive.mapRequired("rough", calibration.isRough);
    archive.mapRequired("samples", calibration.samples, [&](auto& sample) { mapKernelSample(archive, sample); });
}

} // namespace

void writeCalibration(const std::filesystem::path& path, const Calibration& calibration,
                      const std::string& machineDescription)
{
    Json document;
    JsonTreeArchive archive(document);
    mapCalibration(archive, calibration, machineDescription);
    writeFileAtomically(path, dumpJson(document, -1));
}

Calibration readCalibration(const std::filesystem::path& path)
{
    const Json document = readJsonFile(path);
    JsonInputArchive archive(document);
    Calibration calibration;
    mapCalibration(archive, calibration);
    if (calibration.samples.empty())
        throw Error(R"(the "samples" array is empty.)");
    return calibration;
}

} // namespace placelens
