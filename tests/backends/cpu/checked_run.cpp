#include "tests/backends/cpu/checked_run.h"

#include "backends/cpu/cpu_options.h"
#include "backends/cpu/cpu_plan.h"
#include "backends/onnxruntime/ort_reference.h"
#include "backends/runtime/inputs.h"
#include "backends/runtime/verify.h"
#include "tests/support/executors.h"

#include <gtest/gtest.h>

#include <ranges>

namespace placelens::test {

double measureRelativeError(const Graph& graph, Executor& executor, const Plan& plan)
{
    const std::vector<Tensor> inputs = generateInputs(graph).tensors;
    std::vector<std::string> assumptions;
    double maxError = 0;
    for (const auto& [actual, expected] :
         std::views::zip(executor.computeOutputs(plan, inputs),
                         ort::getReferenceRuntime().computeOutputs(graph, inputs, assumptions)))
        maxError = std::max(maxError, computeRelativeError(actual, expected));
    return maxError;
}

Profile runAndVerifyOnCpu(const std::shared_ptr<const Graph>& graph, const cpu::CpuOptions& options, double tolerance)
{
    const cpu::CpuPlan cpuPlan(*graph, options.isFusionEnabled);
    Executor executor = makeExecutor(graph, options);
    Profile profile = executor.profilePlan(cpuPlan.plan, {.repeatCount = 1, .verify = true}, ignoreProgress);
    EXPECT_FALSE(profile.verification->outputs.empty());
    EXPECT_TRUE(profile.verification->passed) << profile.verification->explanation;
    EXPECT_LE(measureRelativeError(*graph, executor, cpuPlan.plan), tolerance)
        << testing::PrintToString(getKernelNames(profile));
    return profile;
}

std::vector<std::string> getKernelNames(const Profile& profile)
{
    std::vector<std::string> kernels;
    for (const FusedOpProfile& fusedOp : profile.fusedOps) {
        if (fusedOp.kernel != "cpu:view")
            kernels.push_back(fusedOp.kernel);
    }
    return kernels;
}

std::string formatGraphText(std::string_view inputs, std::string_view body, std::string_view outputs)
{
    std::string outputDeclarations;
    for (const auto output : outputs | std::views::split(','))
        outputDeclarations +=
            (outputDeclarations.empty() ? "float[] " : ", float[] ") + std::string(std::string_view(output));
    return "g (" + std::string(inputs) + ") => (" + outputDeclarations + ") {\n" + std::string(body) + "\n}";
}

} // namespace placelens::test
