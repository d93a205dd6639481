#pragma once

#include "core/base/file_kind.h"
#include "core/model/tensor.h"
#include "core/report/runtime_selection.h"

#include <optional>

namespace placelens::ort {

extern const FileKind kSnippetKind;

/// How an exported plan runs. The files are in the snippet's directory.
struct SnippetPlan
{
    struct PartitionFile
    {
        std::string fileName;
        bool usesAccelerator = false;
    };

    std::string modelFileName;
    std::int64_t threadCount = 0; // Zero selects the runtime's default.
    bool usesAnnotations = false;
    std::optional<std::vector<RuntimeProvider>> providers; // If unset, those that the installed ONNX Runtime has.
    std::vector<PartitionFile> partitions;                 // If not empty, they run in order, instead of the model.
    std::map<std::string, Shape> inputShapes;              // The only shapes at which `partitions` are valid.
    std::vector<std::string> outputNames;
};

/// Returns a Python module whose create_session() applies `plan`.
std::string renderPythonSnippet(const SnippetPlan& plan);

} // namespace placelens::ort
