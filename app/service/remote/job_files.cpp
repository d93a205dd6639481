#include "app/service/remote/job_files.h"

#include "backends/runtime/input_matching.h"
#include "core/model/input_dims.h"
#include "core/model/model.h"

namespace placelens::worker {
namespace {

namespace fs = std::filesystem;

bool isDescendantPath(const fs::path& relativePath)
{
    return !relativePath.empty() && *relativePath.begin() != "..";
}

} // namespace

std::vector<fs::path> listModelFileNames(const Model& model)
{
    const fs::path directory = model.getPath().parent_path();
    std::vector<fs::path> names;
    for (const fs::path& path : model.listFiles()) {
        const fs::path name = path.lexically_relative(directory).lexically_normal();
        if (std::error_code error; !isDescendantPath(name) || !fs::is_regular_file(path, error))
            continue;
        // In a Hugging Face cache, the model and its data are symbolic links into one blob directory.
        const fs::path canonicalPath = fs::canonical(path);
        if (isDescendantPath(canonicalPath.lexically_relative(fs::canonical(directory))) ||
            isDescendantPath(canonicalPath.lexically_relative(fs::canonical(model.getPath()).parent_path())))
            names.push_back(name);
    }
    return names;
}

std::vector<fs::path> listInputFileNames(const Model& model, const fs::path& directory)
{
    std::vector<fs::path> names;
    for (const StoredTensor& tensor : matchInputFiles(listInputNames(model), directory))
        names.push_back(tensor.path.lexically_relative(directory).lexically_normal());
    return names;
}

} // namespace placelens::worker
