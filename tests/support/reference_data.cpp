#include "tests/support/models.h"

#include <cstdlib>

namespace placelens::test {

std::optional<std::filesystem::path> findReferenceFile(std::string_view name)
{
    const char* directory = std::getenv("PLACELENS_REFERENCE_DATA");
    return directory ? std::optional(std::filesystem::path(directory) / name) : std::nullopt;
}

} // namespace placelens::test
