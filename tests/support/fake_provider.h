#pragma once

#include "backends/runtime/provider_descriptor.h"

// A provider that the product knows only through its descriptor. Its target has the CPU and a device "npu".
//
// - Every op costs 10 µs on the CPU, and every transfer costs 5 µs.
// - An op costs 2 µs on the NPU, or 4 µs if the option kNpuModeOption is "eco" and not "fast".
// - The NPU supports float32 Relu, and Add, Sub and Mul without broadcasting. It runs Add + Relu as one op.
// - The NPU stores a tensor's elements in reverse order, so a missing transfer fails verification.

namespace placelens::test {

inline constexpr Device kNpu{"npu"};
inline constexpr std::string_view kNpuModeOption = "npu_mode";

ProviderDescriptor makeFakeProviderDescriptor();

/// Writes the target "fake-npu". Its NPU kernels add `resultOffset` to each element, to simulate a defect.
std::filesystem::path writeFakeTarget(float resultOffset = 0);

/// Writes a chain of five ops with two inputs: "add", "relu", "mul", "softmax" and "sub". The optimal plan runs the
/// first three on the NPU, in 19 µs with three transfers. "sub" would take 12 µs there with its two transfers.
std::filesystem::path writeFakeModel();

} // namespace placelens::test
