#pragma once

namespace placelens::cpu {

/// Whether other processes contend for the cores of `threadCount` threads, so that kernel times include scheduling
/// delays. Takes 15 ms on an idle machine.
///
/// If they do, waiting OpenMP threads sleep instead of spinning until the next call, unless GOMP_SPINCOUNT or
/// OMP_WAIT_POLICY is set. A spinning thread would hold a core that the thread it waits for needs.
bool areCoresContended(int threadCount);

} // namespace placelens::cpu
