#pragma once

#include "backends/cpu/cpu_options.h"
#include "core/model/graph.h"
#include "core/profile/run_options.h"

#include <functional>
#include <limits>
#include <string>
#include <vector>

// Compares the cpu backend with results that a test computes in float64.

namespace placelens::test {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct ErrorBound
{
    double relative = 1e-5;
    double absolute = 0;
};

/// A float32 tensor whose element at each flat index is getElement(index).
Tensor generateTensor(const Shape& shape, const std::function<double(std::int64_t)>& getElement);
Tensor fillTensor(const Shape& shape, double value);

/// Returns ONNX text that defines the float constant `name`, all of whose elements are `value`.
std::string defineConstant(std::string_view name, const Shape& shape, double value);

/// Runs `graph` on the CPU and returns its first output.
std::vector<double> computeOutput(const std::shared_ptr<const Graph>& graph, const std::vector<Tensor>& inputs,
                                  const cpu::CpuOptions& options = {});

/// Runs `body`, whose inputs are x, x1, x2, ... and whose output is y, fused and unfused on each instruction set.
/// Each element must be within `bound` of `expected`, rounded to float32, with NaN and infinities at the same indices.
void expectOutput(const std::string& body, const std::vector<Tensor>& inputs, const std::vector<double>& expected,
                  ErrorBound bound = {}, int opset = 21);

} // namespace placelens::test
