#pragma once

#include "backends/ibm_z/config/name_pattern.h"
#include "backends/ibm_z/nnpa_device.h"
#include "core/model/tensor.h"

#include <optional>

#include <string>
#include <vector>

namespace placelens::ibm_z {

/// A constraint on a rank or a dimension, such as "4", ">=64" or "%64==0". A dynamic dimension has the value −1.
struct SizeConstraint
{
    std::string comparison;
    std::int64_t operand = 0;
    std::int64_t modulus = 0; // Zero if the size is compared without a modulo.

    bool isSatisfiedBy(std::int64_t size) const;
};

/// A rule's constraints on one input or output. A negative `operandIndex` counts from the end.
struct OperandConstraint
{
    bool isOutput = false;
    std::int64_t operandIndex = 0;
    std::optional<SizeConstraint> rank;
    std::optional<std::string> type; // The MLIR element type name, such as "f32".
    std::vector<std::pair<std::int64_t, SizeConstraint>> dims;

    /// `operands` are the op's outputs if `isOutput` is set, else its inputs.
    bool isSatisfiedBy(const std::vector<TensorType>& operands) const;
};

/// One rule of an onnx-mlir config.
struct ConfigRule
{
    NamePattern typePattern;
    NamePattern namePattern;
    std::vector<OperandConstraint> operandConstraints;
    bool isQuantized = false;
    std::optional<Device> device; // If empty, the rule still matches the op, and the heuristic selects the device.
};

struct Config
{
    std::string_view rulesKey;
    std::vector<ConfigRule> rules;
    std::vector<std::string> compileOptions;
};

/// Parses the current schema's rules, or the legacy schema's if only that has rules. Errors include the line number.
Config parseConfig(const std::string& text);

/// Returns the line number at which rule `ruleIndex` starts, by parsing `text` again.
int findRuleLine(const std::string& text, const Config& config, std::size_t ruleIndex);

} // namespace placelens::ibm_z
