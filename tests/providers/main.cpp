#include "app/service/provider_registry.h"
#include "tests/support/fake_provider.h"

#include <gtest/gtest.h>

// The registry is process-wide, so the tests that need the fake provider have their own program.
int main(int argc, char** argv)
{
    placelens::registerProvider(placelens::test::makeFakeProviderDescriptor());
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}
