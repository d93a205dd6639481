#include "tests/backends/cpu/exact_results.h"

#include "backends/cpu/cpu_options.h"
#include "backends/cpu/cpu_plan.h"
#include "backends/cpu/simd/targets.h"
#include "backends/runtime/executor.h"
#include "tests/backends/cpu/checked_run.h"
#include "tests/support/executors.h"

#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>

namespace placelens::test {
namespace {

void expectElementsNear(const std::vector<double>& actual, const std::vector<double>& expected, ErrorBound bound)
{
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) {
        const double roundedExpected = static_cast<float>(expected[i]);
        const bool isNear =
            std::isfinite(roundedExpected)
                ? std::abs(actual[i] - roundedExpected) <= bound.absolute + bound.relative * std::abs(roundedExpected)
                : actual[i] == roundedExpected || (std::isnan(actual[i]) && std::isnan(roundedExpected));
        if (!isNear)
            FAIL() << fmt::format("element {} is {}; expected {}", i, actual[i], roundedExpected);
    }
}

} // namespace

Tensor generateTensor(const Shape& shape, const std::function<double(std::int64_t)>& getElement)
{
    std::vector<float> values(static_cast<std::size_t>(getElementCount(shape)));
    for (std::int64_t i = 0; i < std::ssize(values); ++i)
        values[i] = static_cast<float>(getElement(i));
    return Tensor::fromVector(DataType::Float32, shape, std::move(values));
}

Tensor fillTensor(const Shape& shape, double value)
{
    return generateTensor(shape, [value](std::int64_t /*index*/) { return value; });
}

std::string defineConstant(std::string_view name, const Shape& shape, double value)
{
    if (shape.empty())
        return fmt::format("{} = Constant<value = float {{{}}}>()\n", name, value);
    return fmt::format(
        "{0}_shape = Constant<value_ints = [{1}]>() {0} = ConstantOfShape<value = float[1] {{{2}}}>({0}_shape)\n", name,
        fmt::join(shape, ", "), value);
}

std::vector<double> computeOutput(const std::shared_ptr<const Graph>& graph, const std::vector<Tensor>& inputs,
                                  const cpu::CpuOptions& options)
{
    return makeExecutor(graph, options)
        .computeOutputs(cpu::CpuPlan(*graph, options.isFusionEnabled).plan, inputs)
        .front()
        .toDoubles();
}

void expectOutput(const std::string& body, const std::vector<Tensor>& inputs, const std::vector<double>& expected,
                  ErrorBound bound, int opset)
{
    std::vector<std::string> declarations;
    for (const Tensor& input : inputs) {
        const std::string dims = input.getShape().empty() ? "" : fmt::format("[{}]", fmt::join(input.getShape(), ","));
        declarations.push_back(
            fmt::format("float{} x{}", dims, declarations.empty() ? "" : std::to_string(declarations.size())));
    }
    const std::string text = formatGraphText(fmt::to_string(fmt::join(declarations, ", ")), body);
    SCOPED_TRACE(text);
    const auto graph = makeGraph(text, {}, opset);
    hwy::SetSupportedTargetsForTest(0);
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
        hwy::SetSupportedTargetsForTest(target);
        for (const bool fuse : {true, false}) {
            SCOPED_TRACE(fmt::format("{}, fuse {}", hwy::TargetName(target), fuse));
            expectElementsNear(computeOutput(graph, inputs, {.isFusionEnabled = fuse}), expected, bound);
        }
    }
    hwy::SetSupportedTargetsForTest(0);
}

} // namespace placelens::test
