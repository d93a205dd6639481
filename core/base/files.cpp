#include "core/base/files.h"

#include "core/base/error.h"
#include "core/base/file_descriptor.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <system_error>

namespace placelens {
namespace {

namespace fs = std::filesystem;

std::string formatLastSystemError()
{
    return std::generic_category().message(errno);
}

fs::path getXdgDirectory(const char* environmentVariable, const char* defaultSubdirectory)
{
    const char* configuredPath = std::getenv(environmentVariable);
    if (configuredPath && fs::path(configuredPath).is_absolute())
        return fs::path(configuredPath) / "placelens";
    const char* homeDirectory = std::getenv("HOME");
    if (!homeDirectory)
        throw Error("cannot locate the user directory for calibrations and caches. Set HOME or {}.",
                    environmentVariable);
    return fs::path(homeDirectory) / defaultSubdirectory / "placelens";
}

} // namespace

MappedFile::MappedFile(const fs::path& path)
{
    const FileDescriptor file(path, O_RDONLY | O_NONBLOCK);
    struct stat status{};
    if (file.getFd() < 0 || ::fstat(file.getFd(), &status) != 0)
        throw Error("cannot open {}: {}. Check the path.", path.string(), formatLastSystemError());
    if (!S_ISREG(status.st_mode))
        throw Error("{} is {}. Give the path of a file.", path.string(),
                    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");

    const auto fileSize = static_cast<std::size_t>(status.st_size);
    if (fileSize == 0)
        return;
    const void* address = ::mmap(nullptr, fileSize, PROT_READ, MAP_PRIVATE, file.getFd(), 0);
    if (address == MAP_FAILED)
        throw Error("cannot map {} into memory: {}.", path.string(), formatLastSystemError());
    m_bytes = {static_cast<const std::byte*>(address), fileSize};
}

MappedFile::~MappedFile()
{
    if (!m_bytes.empty())
        ::munmap(const_cast<std::byte*>(m_bytes.data()), m_bytes.size());
}

std::string_view MappedFile::getText() const
{
    return {reinterpret_cast<const char*>(m_bytes.data()), m_bytes.size()};
}

void MappedFile::releasePages(std::span<const std::byte> byteRange) const
{
    const auto pageSize = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    const auto offset = static_cast<std::size_t>(byteRange.data() - m_bytes.data());
    const std::size_t pageOffset = offset % pageSize;
    ::madvise(const_cast<std::byte*>(byteRange.data() - pageOffset), byteRange.size() + pageOffset, MADV_DONTNEED);
}

std::string readFile(const fs::path& path)
{
    return std::string(MappedFile(path).getText());
}

std::string readTextFile(const fs::path& path)
{
    const MappedFile file(path);
    const std::string_view bytes = file.getText();
    const bool isBigEndian = bytes.starts_with("\xFE\xFF");
    if (!isBigEndian && !bytes.starts_with("\xFF\xFE"))
        return std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));

    std::u16string codeUnits(bytes.size() / 2 - 1, 0);
    std::memcpy(codeUnits.data(), bytes.substr(2).data(), 2 * codeUnits.size());
    if (isBigEndian != (std::endian::native == std::endian::big))
        std::ranges::transform(codeUnits, codeUnits.begin(), std::byteswap<char16_t>);
    try {
        return fs::path(codeUnits).string(); // The only standard converter that is not deprecated.
    } catch (const fs::filesystem_error&) {
        throw Error("{} has a UTF-16 byte-order mark, but is not valid UTF-16. Save it as UTF-8.", path.string());
    }
}

char findFirstNonWhitespace(std::string_view text)
{
    using namespace std::string_view_literals;
    const std::size_t firstIndex = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF\xFE\xFF\0"sv);
    return firstIndex == std::string_view::npos ? '\0' : text[firstIndex];
}

bool isJsonObjectFile(const fs::path& path)
{
    const char firstCharacter = findFirstNonWhitespace(MappedFile(path).getText());
    return firstCharacter == '{' || (path.extension() == ".json" && firstCharacter != '[');
}

fs::path getExecutableDirectory()
{
    return fs::read_symlink("/proc/self/exe").parent_path();
}

fs::path getResourceDirectory()
{
    return getExecutableDirectory().parent_path() / "share" / "placelens";
}

fs::path getUserDataDirectory()
{
    return getXdgDirectory("XDG_DATA_HOME", ".local/share");
}

fs::path getUserCacheDirectory()
{
    return getXdgDirectory("XDG_CACHE_HOME", ".cache");
}

} // namespace placelens
