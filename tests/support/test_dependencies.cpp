#include "tests/support/test_dependencies.h"

#include "core/base/error.h"
#include "core/base/files.h"

#include <cstdlib>

namespace placelens::test {
namespace {

std::filesystem::path findTestDependency(std::string_view linkName)
{
    const std::filesystem::path link = getExecutableDirectory().parent_path() / linkName;
    if (!std::filesystem::exists(link))
        throw Error("{} does not exist. Run the tests with `./dev test`, which installs it.", link.string());
    return std::filesystem::canonical(link);
}

} // namespace

std::filesystem::path getTestEnvironmentPrefix()
{
    return findTestDependency("test-environment");
}

std::string enableWebGpu()
{
    ::setenv("VK_DRIVER_FILES", (getTestEnvironmentPrefix() / "share/vulkan/icd.d/lvp_icd.x86_64.json").c_str(), 1);
    ::setenv("LD_LIBRARY_PATH", (getTestEnvironmentPrefix() / "vulkan-loader").c_str(), 1);
    ::setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1", 1);
    return findTestDependency("test-wheels") / "onnxruntime_ep_webgpu/libonnxruntime_providers_webgpu.so";
}

} // namespace placelens::test
