#pragma once

#include "tests/support/models.h"

#include <span>

namespace placelens::test {

/// A model of one node. `graphText` and `weights` are the arguments of writeModel().
struct OpCase
{
    std::string_view name;
    std::string_view graphText;
    Weights weights;
};

std::span<const OpCase> getOpCases();

} // namespace placelens::test
