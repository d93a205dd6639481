#include "backends/opencl/validation_cache.h"

#include "core/base/files.h"
#include "core/base/log.h"
#include "core/base/text.h"

#include <mutex>

namespace placelens::opencl {
namespace {

/// Each validation result is a separate file, so concurrent processes cannot overwrite each other's results.
std::filesystem::path getResultDirectory(std::string_view kind)
{
    return getUserCacheDirectory() / "checks" / computeDigest(getDeviceIdentity()) / kind;
}

bool storeResult(std::string_view kind, const std::string& digest, std::string_view text)
try {
    std::filesystem::create_directories(getResultDirectory(kind));
    writeFileAtomically(getResultDirectory(kind) / digest, text);
    return true;
} catch (const std::exception&) {
    return false;
}

std::mutex unstoredFaultsMutex;
std::map<std::string, KernelFailure> unstoredFaults; // Transient faults, or all faults if the cache is read-only.

} // namespace

bool hasPassedValidation(const LoweredOp& loweredOp)
{
    std::error_code accessError;
    return std::filesystem::exists(getResultDirectory("passed") / computeDigest(loweredOp.getInvocationKey()),
                                   accessError);
}

void recordValidationPass(const LoweredOp& loweredOp)
{
    storeResult("passed", computeDigest(loweredOp.getInvocationKey()), "");
}

void recordFault(const LoweredOp& loweredOp, const KernelFault& fault)
{
    logWarning("The kernel {} {}{}", loweredOp.getKernelName(), fault.what(),
               fault.isTransient ? ", which may be transient" : "");
    const std::scoped_lock lock(unstoredFaultsMutex);
    const std::string digest = computeDigest(loweredOp.getConfigurationKey());
    if (fault.isTransient || !storeResult("failed", digest, fmt::format("{}\n{}", fault.maxGroupSize, fault.what())))
        unstoredFaults[digest] = fault.getFailure();
}

KnownFaults::KnownFaults()
{
    const std::scoped_lock lock(unstoredFaultsMutex);
    m_faultsByDigest = unstoredFaults;
    std::error_code listError;
    for (const auto& entry : std::filesystem::directory_iterator(getResultDirectory("failed"), listError)) {
        const std::string text = readFile(entry.path());
        const std::size_t lineEnd = text.find('\n');
        m_faultsByDigest[entry.path().filename()] = {escapeUnprintable(text.substr(lineEnd + 1)),
                                                     parseNumber<int>(text.substr(0, lineEnd)).value_or(0)};
    }
}

const KernelFailure* KnownFaults::findFault(const LoweredOp& loweredOp) const
{
    const auto it = m_faultsByDigest.empty() ? m_faultsByDigest.end()
                                             : m_faultsByDigest.find(computeDigest(loweredOp.getConfigurationKey()));
    return it == m_faultsByDigest.end() ? nullptr : &it->second;
}

std::expected<LoweredOp, Rejection> KnownFaults::lowerStepsWithFallback(const Lowering& lowering,
                                                                        std::span<const Node> steps) const
{
    for (TileFailures failures;;) {
        auto loweredOp = lowering.lowerSteps(steps, failures);
        const KernelFailure* failure = loweredOp && loweredOp->gemmShape ? findFault(*loweredOp) : nullptr;
        if (!failure || !failures.emplace(loweredOp->tileChoice.tile, *failure).second)
            return loweredOp;
    }
}

} // namespace placelens::opencl
