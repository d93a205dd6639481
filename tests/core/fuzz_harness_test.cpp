#include "tests/fuzz/harnesses/harness.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

// If a harness rejects its seeds, fuzzing covers little more than the first validation check.
TEST(FuzzHarnessTest, AcceptsSeedInputs)
{
    for (const fuzz::Harness& harness : fuzz::getHarnesses()) {
        for (const std::string& seed : harness.makeSeeds())
            EXPECT_NO_THROW(harness.readInput(seed)) << harness.name;
    }
}

} // namespace
} // namespace placelens::test
