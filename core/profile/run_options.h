#pragma once

#include <filesystem>

namespace placelens {

struct RunOptions
{
    int repeatCount = 0;                   // Number of timed runs. Zero selects a count from the model's latency.
    std::filesystem::path inputPath;       // A directory or a tensor file. If empty, inputs are generated.
    std::filesystem::path outputDirectory; // Receives the output_K.pb files. If empty, no outputs are saved.
    bool verify = false;
    bool randomWeights = false; // Substitutes random values for weights whose file is missing.

    bool operator==(const RunOptions&) const = default;
};

} // namespace placelens
