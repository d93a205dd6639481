#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace placelens {

/// A kind of file that PlaceLens writes to a path that the user chooses.
struct FileKind
{
    std::string_view description; // Includes the indefinite article: "a placement file".
    /// Checks the content of the regular file at `path`. A corrupt file may still match.
    bool (*matchesFile)(const std::filesystem::path& path);
};

/// Throws Error if writing a file of `kind` to `outputPath` would replace a file of another kind.
void checkOutputKind(const std::filesystem::path& outputPath, const FileKind& kind);

/// Throws Error if `outputPath` is the same file as one of `inputPaths`, including through a link.
void checkOutputIsNotInput(const std::filesystem::path& outputPath, std::span<const std::filesystem::path> inputPaths);

/// Returns the first 4 KiB of the file at `path`.
std::string readFileHeader(const std::filesystem::path& path);

/// Returns the text at `path`, or an empty string unless the text starts with '{'. Avoids reading a large binary file.
std::string readJsonObjectText(const std::filesystem::path& path);

/// Whether the file at `path` is a JSON object whose "format" is `format`.
bool declaresFormat(const std::filesystem::path& path, std::string_view format);

} // namespace placelens
