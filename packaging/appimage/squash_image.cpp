#include "packaging/appimage/squash_image.h"

#include <zstd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <fstream>
#include <future>
#include <utility>

namespace placelens::appimage {
namespace {

namespace fs = std::filesystem;

struct Superblock
{
    std::uint32_t magic, inodeCount, time, blockSize, fragmentCount;
    std::uint16_t compressor, blockLog, flags, idCount, majorVersion, minorVersion;
    std::uint64_t rootInode, size, idTable, attributeTable, inodeTable, directoryTable, fragmentTable, exportTable;
};

struct InodeHeader
{
    std::uint16_t type, permissions, user, group;
    std::uint32_t time, number;
};

struct DirectoryInode
{
    std::uint32_t block, linkCount;
    std::uint16_t size, offset;
    std::uint32_t parent;
};

struct ExtendedDirectoryInode
{
    std::uint32_t linkCount, size, block, parent;
    std::uint16_t indexCount, offset;
};

struct FileInode
{
    std::uint32_t start, fragment, fragmentOffset, size;
};

struct SymlinkInode
{
    std::uint32_t linkCount, size;
};

/// Precedes a sequence of directory entries whose inodes are in the same metadata block.
struct DirectoryHeader
{
    std::uint32_t lastEntryIndex, inodeBlock, inodeNumber;
};

struct DirectoryEntry
{
    std::uint16_t inodeOffset, inodeNumber, type, lastNameIndex;
};

constexpr std::uint16_t kDirectoryType = 1;
constexpr std::uint16_t kFileType = 2;
constexpr std::uint16_t kSymlinkType = 3;
constexpr std::uint16_t kExtendedDirectoryType = 8;

void checkIntegrity(bool isValid)
{
    if (!isValid)
        throw std::runtime_error("this AppImage is incomplete or corrupt. Download it again");
}

std::string_view readBytes(std::string_view& bytes, std::size_t count)
{
    checkIntegrity(count <= bytes.size());
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

template <typename Record>
Record readRecord(std::string_view& bytes)
{
    static_assert(std::endian::native == std::endian::little);
    Record record{};
    std::ranges::copy(readBytes(bytes, sizeof(Record)), reinterpret_cast<char*>(&record));
    return record;
}

} // namespace

std::string_view SquashImage::Table::getBytesAt(std::uint64_t block, std::size_t offset) const
{
    const auto it = blockOffsets.find(block);
    checkIntegrity(it != blockOffsets.end() && it->second + offset <= bytes.size());
    return std::string_view(bytes).substr(it->second + offset);
}

SquashImage::SquashImage(std::string_view bytes)
    : m_bytes(bytes)
{
    checkIntegrity(bytes.starts_with("hsqs"));
    const auto superblock = readRecord<Superblock>(bytes);
    checkIntegrity(superblock.size <= m_bytes.size());
    m_blockSize = superblock.blockSize;
    m_rootInode = superblock.rootInode;
    m_inodes = readTable(superblock.inodeTable, superblock.directoryTable);
    m_directories = readTable(superblock.directoryTable, superblock.fragmentTable);
}

std::string SquashImage::readBlock(std::uint64_t start, std::size_t size, bool isCompressed) const
{
    checkIntegrity(start + size <= m_bytes.size());
    if (!isCompressed)
        return std::string(m_bytes.substr(start, size));
    std::string block(m_blockSize, '\0');
    const std::size_t length = ZSTD_decompress(block.data(), block.size(), &m_bytes[start], size);
    checkIntegrity(!ZSTD_isError(length));
    block.resize(length);
    return block;
}

SquashImage::Table SquashImage::readTable(std::uint64_t start, std::uint64_t end) const
{
    constexpr std::uint16_t kUncompressedFlag = 1U << 15U;
    checkIntegrity(end <= m_bytes.size());
    Table table;
    for (std::uint64_t offset = start; offset < end;) {
        std::string_view remainingBytes = m_bytes.substr(offset);
        const auto header = readRecord<std::uint16_t>(remainingBytes);
        table.blockOffsets[offset - start] = table.bytes.size();
        table.bytes += readBlock(offset + sizeof(header), header % kUncompressedFlag, header < kUncompressedFlag);
        offset += sizeof(header) + header % kUncompressedFlag;
    }
    return table;
}

void SquashImage::visitInode(std::string_view inode, const fs::path& path, std::vector<File>& missingFiles) const
{
    const auto enterDirectory = [&](const auto& directory) {
        constexpr std::size_t kDotEntriesSize = 3; // The size includes "." and "..", which are not stored.
        fs::create_directory(path);
        if (directory.size > kDotEntriesSize)
            visitDirectory(
                m_directories.getBytesAt(directory.block, directory.offset).substr(0, directory.size - kDotEntriesSize),
                path, missingFiles);
    };
    const auto header = readRecord<InodeHeader>(inode);
    if (header.type == kDirectoryType) {
        enterDirectory(readRecord<DirectoryInode>(inode));
    } else if (header.type == kExtendedDirectoryType) {
        enterDirectory(readRecord<ExtendedDirectoryInode>(inode));
    } else if (header.type == kSymlinkType) {
        const auto link = readRecord<SymlinkInode>(inode);
        if (!fs::is_symlink(path))
            fs::create_symlink(readBytes(inode, link.size), path);
    } else {
        checkIntegrity(header.type == kFileType);
        const auto file = readRecord<FileInode>(inode);
        if (std::error_code ignoredError; fs::file_size(path, ignoredError) != file.size)
            missingFiles.push_back({path, fs::perms{header.permissions}, file.start, file.size, inode});
    }
}

void SquashImage::visitDirectory(std::string_view entries, const fs::path& path, std::vector<File>& missingFiles) const
{
    while (!entries.empty()) {
        const auto header = readRecord<DirectoryHeader>(entries);
        for (std::uint32_t index = 0; index <= header.lastEntryIndex; ++index) {
            const auto entry = readRecord<DirectoryEntry>(entries);
            const std::string_view name = readBytes(entries, entry.lastNameIndex + 1U);
            visitInode(m_inodes.getBytesAt(header.inodeBlock, entry.inodeOffset), path / name, missingFiles);
        }
    }
}

void SquashImage::writeFile(const File& file) const
{
    constexpr std::uint32_t kUncompressedFlag = 1U << 24U;
    std::ofstream stream(file.path, std::ios::binary);
    fs::permissions(file.path, file.permissions | fs::perms::owner_write);
    std::string_view blockSizes = file.blockSizes;
    for (std::uint64_t writtenBytes = 0, offset = file.start; stream && writtenBytes < file.size;
         writtenBytes += m_blockSize) {
        const auto size = readRecord<std::uint32_t>(blockSizes);
        stream << readBlock(offset, size % kUncompressedFlag, size < kUncompressedFlag);
        offset += size % kUncompressedFlag;
    }
    if (!stream.flush())
        throw std::system_error(errno, std::generic_category(), "cannot write " + file.path.string());
}

void SquashImage::extractTo(const fs::path& directory) const
{
    std::vector<File> missingFiles;
    visitInode(m_inodes.getBytesAt(m_rootInode >> 16U, m_rootInode & 0xFFFFU), directory, missingFiles);
    std::ranges::sort(missingFiles, std::greater(), &File::size);

    std::atomic<std::size_t> nextIndex = 0;
    std::vector<std::future<void>> writers(std::min<std::size_t>(missingFiles.size(), 8));
    for (std::future<void>& writer : writers) {
        writer = std::async(std::launch::async, [&] {
            for (std::size_t index = nextIndex++; index < missingFiles.size(); index = nextIndex++)
                writeFile(missingFiles[index]);
        });
    }
    for (std::future<void>& writer : writers)
        writer.get();
}

} // namespace placelens::appimage
