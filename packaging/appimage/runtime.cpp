// The AppImage runtime. It extracts the appended SquashFS image and execs its AppRun, so signals and the exit status
// need no forwarding, and FUSE is not required.
#include "packaging/appimage/extraction.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <print>

namespace {

namespace fs = std::filesystem;
using namespace placelens::appimage;

constexpr auto kExecutablePath = "/proc/self/exe";
constexpr auto kHelpText = R"(--appimage-extract           Extract into squashfs-root, and exit
--appimage-extract-and-run   Run from a temporary copy, and keep none in the cache
--appimage-offset            Print the byte offset of the SquashFS image
)";

struct MappedExecutable
{
    std::string_view bytes;
    std::size_t runtimeSize = 0;
    std::string cacheKey; // The size and mtime, which change when the file is replaced or modified.
};

MappedExecutable mapExecutable()
{
    const int descriptor = ::open(kExecutablePath, O_RDONLY | O_CLOEXEC);
    struct stat status{};
    ::fstat(descriptor, &status);
    const auto size = static_cast<std::size_t>(status.st_size);
    const void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (address == MAP_FAILED)
        throw std::runtime_error("cannot read this AppImage through /proc/self/exe. Is /proc mounted?");
    const auto& header = *static_cast<const Elf64_Ehdr*>(address);
    return {{static_cast<const char*>(address), size},
            std::min(size, header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize),
            std::to_string(size) + '-' + std::to_string(status.st_mtim.tv_sec) + '.' +
                std::to_string(status.st_mtim.tv_nsec)};
}

[[noreturn]] void execAppRun(const fs::path& directory, std::vector<char*> arguments)
{
    std::error_code ignoredError;
    ::setenv("APPIMAGE", fs::read_symlink(kExecutablePath).c_str(), 1);
    ::setenv("APPDIR", directory.c_str(), 1);
    ::setenv("ARGV0", arguments.front(), 1);
    ::setenv("OWD", fs::current_path(ignoredError).c_str(), 1);
    std::string program = directory / "AppRun";
    arguments.front() = program.data();
    arguments.push_back(nullptr);
    ::execv(program.c_str(), arguments.data());
    throw std::system_error(errno, std::generic_category(),
                            "cannot start " + program + ". Set XDG_CACHE_HOME to a directory that allows execution");
}

} // namespace

int main(int argc, char** argv)
try {
    std::vector<char*> arguments(argv, argv + argc);
    const std::string_view option = argc > 1 ? argv[1] : "";
    const MappedExecutable executable = mapExecutable();
    if (option == "--appimage-help" || option == "--appimage-offset") {
        std::fputs(option == "--appimage-help" ? kHelpText : (std::to_string(executable.runtimeSize) + '\n').c_str(),
                   stdout);
        return 0;
    }
    const SquashImage image(executable.bytes.substr(executable.runtimeSize));
    if (option == "--appimage-extract") {
        if (!fs::create_directory("squashfs-root"))
            throw std::runtime_error("squashfs-root already exists. Move or delete it");
        image.extractTo("squashfs-root");
        return 0;
    }
    if (option == "--appimage-extract-and-run") {
        arguments.erase(arguments.begin() + 1);
        execAppRun(extractToTempDirectory(image), arguments);
    }
    const std::optional<fs::path> cachedDirectory = extractToCache(image, executable.cacheKey);
    execAppRun(cachedDirectory ? *cachedDirectory : extractToTempDirectory(image), arguments);
} catch (const std::exception& error) {
    std::fprintf(stderr, "placelens: %s.\n", error.what()); // NOLINT(modernize-use-std-print): it must not throw.
    return 127;
}
