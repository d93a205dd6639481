#include "backends/opencl/validation_cache.h"
#include "backends/runtime/gpu_device.h"
#include "tests/conformance/node_case.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace placelens::test {
namespace {

TEST(ConformanceTest, NodeTestsSupportedByOpenClPass)
{
    int supportedCount = 0;
    for (const auto& caseDirectory : std::filesystem::directory_iterator(ONNX_NODE_TESTS)) {
        for (const CaseForm form : {CaseForm::Original, CaseForm::WithInitializers}) {
            const std::size_t faultCount = opencl::KnownFaults().size();
            const CaseResult result = runNodeCase(caseDirectory, form, kGpu);
            if (result.status == CaseStatus::Skipped || result.status == CaseStatus::Rejected)
                continue;
            EXPECT_EQ(result.status, CaseStatus::Passed) << caseDirectory.path().filename() << ": " << result.reason;
            // A kernel that fails validation falls back to the CPU, which would mask the failure.
            EXPECT_EQ(opencl::KnownFaults().size(), faultCount) << caseDirectory.path().filename();
            ++supportedCount;
            break;
        }
    }
    fmt::print("The OpenCL backend supports {} cases.\n", supportedCount);
    EXPECT_GE(supportedCount, 389);
}

} // namespace
} // namespace placelens::test
