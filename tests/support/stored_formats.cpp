#include "tests/support/stored_formats.h"

namespace placelens::test {

std::filesystem::path getFixtureDirectory()
{
    return PLACELENS_FORMAT_TESTS "/fixtures";
}

ProcessResult runPython(std::vector<std::string> arguments)
{
    return runPlacelens(std::move(arguments), PLACELENS_PYTHON);
}

std::string findSchemaViolations(const std::vector<std::filesystem::path>& files)
{
    std::vector<std::string> arguments = {PLACELENS_FORMAT_TESTS "/validate.py"};
    arguments.append_range(files);
    const ProcessResult result = runPython(arguments);
    return result.exitCode == 0 ? "" : "invalid: " + result.stderrText;
}

} // namespace placelens::test
