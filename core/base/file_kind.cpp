#include "core/base/file_kind.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"

namespace placelens {

void checkOutputKind(const std::filesystem::path& outputPath, const FileKind& kind)
{
    if (wouldReplaceContent(outputPath) && !kind.matchesFile(outputPath))
        throw Error("{} exists and is not {}, so it is not overwritten. Choose another path, or delete the file.",
                    outputPath.string(), kind.description);
}

void checkOutputIsNotInput(const std::filesystem::path& outputPath, std::span<const std::filesystem::path> inputPaths)
{
    for (const std::filesystem::path& inputPath : inputPaths) {
        std::error_code errorCode;
        if (std::filesystem::equivalent(outputPath, inputPath, errorCode))
            throw Error("{} is an input, and writing to it would destroy it. Choose another path.",
                        outputPath.string());
    }
}

std::string readFileHeader(const std::filesystem::path& path)
{
    return std::string(MappedFile(path).getText().substr(0, 4096));
}

std::string readJsonObjectText(const std::filesystem::path& path)
{
    return findFirstNonWhitespace(MappedFile(path).getText()) == '{' ? readTextFile(path) : "";
}

bool declaresFormat(const std::filesystem::path& path, std::string_view format)
{
    // Searches the text, because parsing a placement file takes as long as placing its model.
    const std::string text = readJsonObjectText(path);
    const std::string_view json = text;
    const std::size_t offset = json.find('"' + std::string(format) + '"');
    const std::string_view prefix = trimWhitespace(json.substr(0, offset));
    return offset != std::string_view::npos && prefix.ends_with(':') &&
           trimWhitespace(prefix.substr(0, prefix.size() - 1)).ends_with(R"("format")");
}

} // namespace placelens
