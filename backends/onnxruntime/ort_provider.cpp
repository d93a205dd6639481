#include "backends/onnxruntime/ort_provider.h"

#include "backends/onnxruntime/model_export.h"
#include "backends/onnxruntime/ort_reference.h"
#include "backends/onnxruntime/profile/ort_profile.h"
#include "backends/onnxruntime/session/user_runtime.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/model/model_copy.h"

namespace placelens::ort {
namespace {

bool isOrtProfile(std::string_view text)
{
    return findFirstNonWhitespace(text) == '[';
}

Profile importProfile(std::string_view text, const ImportContext& context)
{
    if (!isOrtProfile(text))
        throw Error("the file is not an ONNX Runtime profile, which is a JSON array. For another runtime's profile, "
                    "choose the target that it was recorded on (`placelens targets`).");
    std::vector<OrtRun> runs = parseOrtTrace(text);
    const Device mainDevice = findMainDevice(runs);
    if (mainDevice != Device::Cpu && !context.costs.accelerator)
        throw Error("the profile has GPU ops, but the target {} has no GPU. Choose the target that the profile was "
                    "recorded on (`placelens targets`).",
                    context.targetName);
    return importOrtProfile(std::move(runs), context.graph, context.getPlan(mainDevice));
}

} // namespace

ProviderDescriptor makeProviderDescriptor()
{
    return {
        .name = "onnxruntime",
        .exportFormats = {{"onnxruntime", "Model annotated for ONNX Runtime", ".onnx", kModelCopyKind,
                           exportForOnnxRuntime}},
        .profileImporters = {{.runtime = "onnxruntime",
                              .description = "an ONNX Runtime profile",
                              .supportsDevices = supportsDevices,
                              .supportsPerDeviceProfiles = true,
                              .matchesText = isOrtProfile,
                              .importProfile = importProfile}},
        .referenceRuntime = &getReferenceRuntime(),
        .externalRuntime = &getExternalRuntime(),
    };
}

} // namespace placelens::ort
