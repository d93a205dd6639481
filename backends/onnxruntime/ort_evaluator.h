#pragma once

#include "core/model/evaluator.h"

#include <memory>

namespace placelens::ort {

/// Folds constants with ONNX Runtime, which is initialized lazily when the first node is evaluated.
std::shared_ptr<const Evaluator> makeOrtEvaluator();

/// Call on a background thread to hide the library's load latency. Errors are deferred to the first evaluation.
void preloadOrtLibrary() noexcept;

} // namespace placelens::ort
