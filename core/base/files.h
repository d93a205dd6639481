#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace placelens {

/// A read-only memory-mapped file. Pages become resident only when they are read.
class MappedFile
{
public:
    explicit MappedFile(const std::filesystem::path& path);
    ~MappedFile();
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;

    std::span<const std::byte> getBytes() const { return m_bytes; }
    std::string_view getText() const;

    /// Releases the resident pages of `byteRange`. The range stays valid: the next read faults the pages in again.
    void releasePages(std::span<const std::byte> byteRange) const;

private:
    std::span<const std::byte> m_bytes;
};

std::string readFile(const std::filesystem::path& path);

/// Returns the text at `path` as UTF-8 with no byte-order mark. Accepts UTF-16, which Notepad and PowerShell write.
std::string readTextFile(const std::filesystem::path& path);

/// Returns the first character of `text` after any byte-order mark and whitespace, or zero if there is none.
char findFirstNonWhitespace(std::string_view text);

/// Whether the file starts with '{', or has the extension .json and is not an array. False for models and profiles.
bool isJsonObjectFile(const std::filesystem::path& path);

/// Replaces the file at `path` with `content`, or leaves it unchanged on failure. Preserves permissions and symbolic
/// links. A device, a pipe or an open descriptor such as /dev/stdout is written directly.
void writeFileAtomically(const std::filesystem::path& path, std::string_view content);
void writeFileAtomically(const std::filesystem::path& path, std::span<const std::string_view> parts);

/// Whether writeFileAtomically would discard existing bytes at `path`.
bool wouldReplaceContent(const std::filesystem::path& path);

/// Removes the temporary file of a write in progress. Call from the handler of a terminating signal.
void removePendingTemporaryFile() noexcept;

/// The directory of the running executable, which also contains the other PlaceLens executables.
std::filesystem::path getExecutableDirectory();

/// The directory of the installed targets and samples.
std::filesystem::path getResourceDirectory();

/// The XDG data directory for the user's calibrations. It may not exist yet.
std::filesystem::path getUserDataDirectory();

/// The XDG cache directory for regenerable files, such as compiled kernels. It may not exist yet.
std::filesystem::path getUserCacheDirectory();

} // namespace placelens
