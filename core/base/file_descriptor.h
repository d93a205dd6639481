#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

namespace placelens {

/// Owns a POSIX file descriptor. If open() failed, getFd() is negative and errno holds the cause.
class FileDescriptor
{
public:
    FileDescriptor(const std::filesystem::path& path, int flags)
        : m_fd(::open(path.c_str(), flags | O_CLOEXEC, 0666))
    {}
    ~FileDescriptor()
    {
        if (m_fd >= 0)
            ::close(m_fd);
    }
    FileDescriptor(const FileDescriptor&) = delete;
    FileDescriptor& operator=(const FileDescriptor&) = delete;

    int getFd() const { return m_fd; }

private:
    int m_fd;
};

} // namespace placelens
