#include "backends/cpu/contention.h"

#include "core/base/time.h"

#include <omp.h>

#include <cstdlib>
#include <latch>
#include <mutex>
#include <optional>
#include <thread>

namespace placelens::cpu {
namespace {

/// Shortens the spin-wait of every OpenMP thread during its lifetime. libgomp reads its wait policy only when it is
/// loaded, but it spins for 100 iterations instead of 300,000 while it manages more threads than there are cores (see
/// GOMP_SPINCOUNT in its manual). This class therefore holds a second, sleeping thread pool.
class SpinThrottle
{
public:
    SpinThrottle() { m_poolStarted.wait(); }
    ~SpinThrottle() { m_stopRequested.count_down(); }
    SpinThrottle(const SpinThrottle&) = delete;
    SpinThrottle& operator=(const SpinThrottle&) = delete;

private:
    void holdThreadPool()
    {
#pragma omp parallel num_threads(omp_get_num_procs() + 1)
        {
#pragma omp barrier
        }
        m_poolStarted.count_down();
        m_stopRequested.wait();
    }

    std::latch m_poolStarted{1};
    std::latch m_stopRequested{1};
    std::jthread m_poolOwner{[this] { holdThreadPool(); }}; // libgomp frees the pool when its owner exits.
};

/// Spins on a barrier, and returns the fraction of the time in which some thread was descheduled.
double measureStalledFraction([[maybe_unused]] int threadCount)
{
    constexpr Microseconds kDuration = std::chrono::milliseconds(15);
    Microseconds stallTime{};
    const auto startTime = std::chrono::steady_clock::now();
    for (auto previousTime = startTime; previousTime - startTime < kDuration;) {
#pragma omp parallel num_threads(threadCount)
        {
#pragma omp barrier
        }
        const auto currentTime = std::chrono::steady_clock::now();
        if (currentTime - previousTime > Microseconds(500))
            stallTime += currentTime - previousTime;
        previousTime = currentTime;
    }
    return stallTime / kDuration;
}

} // namespace

bool areCoresContended(int threadCount)
{
    static std::mutex mutex;
    static std::optional<SpinThrottle> spinThrottle;
    const std::scoped_lock lock(mutex);
    spinThrottle.reset(); // Only spinning threads reveal the contention.
    // The second attempt filters out short bursts of load from other processes.
    for (int attemptIndex = 0; attemptIndex < 2; ++attemptIndex) {
        if (measureStalledFraction(threadCount) <= 1.0 / 3)
            return false;
    }
    if (threadCount > 1 && !std::getenv("GOMP_SPINCOUNT") && !std::getenv("OMP_WAIT_POLICY"))
        spinThrottle.emplace();
    return true;
}

} // namespace placelens::cpu
