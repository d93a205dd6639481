#include "backends/opencl/programs.h"

#include "backends/opencl/api.h"
#include "backends/opencl/devices.h"
#include "core/base/files.h"
#include "core/base/log.h"
#include "core/base/text.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace placelens::opencl {
namespace {

const std::map<std::string, std::string>& getKernelSources()
{
    static const auto sources = [] {
        std::map<std::string, std::string> sourcesByName;
        for (const auto& entry : std::filesystem::directory_iterator(getResourceDirectory() / "opencl"))
            sourcesByName.emplace(entry.path().stem(), readFile(entry.path()));
        return sourcesByName;
    }();
    return sources;
}

std::string findFirstBuildError(const cl::BuildError& error)
{
    for (const auto& [device, log] : error.getBuildLog()) {
        for (const std::string_view line : splitAndTrim(log, '\n')) {
            if (line.contains("error"))
                return escapeUnprintable(line);
        }
    }
    return fmt::format("error {}", error.err());
}

const char* getBuildOptions()
{
    const bool supportsCorrectRounding =
        (getSession().device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    return supportsCorrectRounding ? "-w -DCORRECTLY_ROUNDED=1 -cl-fp32-correctly-rounded-divide-sqrt"
                                   : "-w -DCORRECTLY_ROUNDED=0";
}

cl::Program compileProgram(const std::string& sourceText)
{
    cl::Program program(getSession().context, sourceText);
    try {
        program.build(getBuildOptions());
    } catch (const cl::BuildError& error) {
        if (error.err() != CL_BUILD_PROGRAM_FAILURE)
            throw;
        throw KernelFault("does not compile ({})", findFirstBuildError(error));
    }
    return program;
}

/// The file holds a digest followed by the binary. The digest is checked, since a corrupt binary may crash the driver.
cl::Program readProgram(const std::filesystem::path& path)
{
    const std::string content = readFile(path);
    const std::string_view binary = std::string_view(content).substr(content.find('\n') + 1);
    if (!content.starts_with(computeDigest(binary)))
        throw Error("the cached program {} does not match its digest.", path.string());
    cl::Program program(getSession().context, {getSession().device}, {{binary.begin(), binary.end()}});
    program.build(getBuildOptions());
    return program;
}

cl::Program loadOrCompileProgram(const std::string& sourceText)
{
    const auto getCachePath = [&] {
        return getUserCacheDirectory() / "programs" /
               computeDigest(getDeviceIdentity() + getBuildOptions() + sourceText);
    };
    try {
        return readProgram(getCachePath());
    } catch (const std::exception&) {
        cl::Program program = compileProgram(sourceText);
        try {
            const auto bytes = program.getInfo<CL_PROGRAM_BINARIES>().front();
            const std::string binary(bytes.begin(), bytes.end());
            std::filesystem::create_directories(getCachePath().parent_path());
            writeFileAtomically(getCachePath(), computeDigest(binary) + '\n' + binary);
        } catch (const std::exception& error) {
            logDebug("The OpenCL program is not cached, so the next process recompiles it: {}", error.what());
        }
        return program;
    }
}

} // namespace

const std::string& getDeviceIdentity()
{
    static const std::string identity = [] {
        std::string sources;
        for (const auto& [name, sourceText] : getKernelSources())
            sources += sourceText;
        return fmt::format("{}, {}, kernels {}", requireDevice().name, requireDevice().driver,
                           computeDigest(sources).substr(0, 8));
    }();
    return identity;
}

cl::Program getOrBuildProgram(const std::string& prelude, const std::string& sourceName)
{
    static std::mutex mutex;
    static auto* programs = new std::map<std::string, cl::Program>(); // Leaked: the driver may be unloaded first.
    const std::scoped_lock lock(mutex);
    cl::Program& program = (*programs)[sourceName + prelude];
    if (!program()) {
        const LogTimer timer;
        program = loadOrCompileProgram(prelude + getKernelSources().at("common") + getKernelSources().at(sourceName));
        logDebug("Built or loaded the OpenCL program '{}' in {}", sourceName, timer.formatElapsedTime());
    }
    return program;
}

} // namespace placelens::opencl
