#pragma once

#include "backends/cpu/cpu_options.h"
#include "backends/runtime/executor.h"
#include "core/profile/profile.h"
#include "core/profile/run_options.h"
#include "tests/support/models.h"

#include <ostream>

namespace placelens::test {

/// Much tighter than the --verify tolerance: on small tensors, only summation order should differ from ONNX Runtime.
inline constexpr double kKernelTolerance = 1e-5;

/// Returns the maximum relative error of the outputs of `plan` against ONNX Runtime, on generated inputs.
double measureRelativeError(const Graph& graph, Executor& executor, const Plan& plan);

/// Runs `graph` on the CPU. Expects verification to pass and measureRelativeError to be at most `tolerance`.
Profile runAndVerifyOnCpu(const std::shared_ptr<const Graph>& graph, const cpu::CpuOptions& options = {},
                          double tolerance = kKernelTolerance);

/// Returns the kernel name of each fused op in `profile`, excluding views.
std::vector<std::string> getKernelNames(const Profile& profile);

/// Returns ONNX text for a graph with float outputs of any shape. Example: ("float[2,3] x", "y = Relu(x)", "y").
std::string formatGraphText(std::string_view inputs, std::string_view body, std::string_view outputs = "y");

struct KernelCase
{
    std::string name;
    std::string inputs;
    std::string body;
    Weights weights;
    std::string outputs = "y";
    int opset = 20;

    std::shared_ptr<const Graph> buildGraph() const
    {
        return makeGraph(formatGraphText(inputs, body, outputs), weights, opset);
    }
    friend std::ostream& operator<<(std::ostream& stream, const KernelCase& testCase)
    {
        return stream << testCase.name;
    }
};

} // namespace placelens::test
