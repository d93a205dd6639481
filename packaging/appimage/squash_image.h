#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace placelens::appimage {

/// Reads the SquashFS 4 that package.sh writes: zstd, with no fragments, sparse files or extended attributes.
/// libsquashfuse is not used because the runtime must link statically, and conda-forge has no static build of it.
class SquashImage
{
public:
    /// `bytes` must outlive this object. Throws if the image is truncated or corrupt.
    explicit SquashImage(std::string_view bytes);

    /// Writes each file that is missing from `directory` or has the wrong size, so an interrupted extraction resumes.
    void extractTo(const std::filesystem::path& directory) const;

private:
    /// The decompressed and concatenated blocks of a metadata table.
    struct Table
    {
        std::string bytes;
        std::map<std::uint64_t, std::size_t> blockOffsets; // Compressed offset in the table -> offset in `bytes`.

        std::string_view getBytesAt(std::uint64_t block, std::size_t offset) const;
    };

    struct File
    {
        std::filesystem::path path;
        std::filesystem::perms permissions{};
        std::uint64_t start = 0;
        std::uint64_t size = 0;
        std::string_view blockSizes;
    };

    std::string readBlock(std::uint64_t start, std::size_t size, bool isCompressed) const;
    Table readTable(std::uint64_t start, std::uint64_t end) const;
    void visitInode(std::string_view inode, const std::filesystem::path& path, std::vector<File>& missingFiles) const;
    void visitDirectory(std::string_view entries, const std::filesystem::path& path,
                        std::vector<File>& missingFiles) const;
    void writeFile(const File& file) const;

    std::string_view m_bytes;
    std::uint32_t m_blockSize = 0;
    std::uint64_t m_rootInode = 0;
    Table m_inodes;
    Table m_directories;
};

} // namespace placelens::appimage
