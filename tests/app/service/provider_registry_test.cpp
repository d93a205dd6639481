#include "app/service/placement_file.h"
#include "app/service/provider_registry.h"
#include "app/service/workspace.h"
#include "core/base/json.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::HasSubstr;

Json placeOnZ(const ProviderOptions& options = {})
{
    const Request request{
        .model = writeModel("g (float[4] x) => (y) { y = Relu(x) }"), .target = "z17", .providerOptions = options};
    return parseJson(formatPlacement(Workspace().placeModel(request, ignoreProgress).report));
}

std::string getEditedPlacementError(const char* pointer, const Json& value)
{
    Json placement = placeOnZ();
    placement[Json::json_pointer(pointer)] = value;
    return captureErrorMessage([&] { parsePlacement(dumpJson(placement)); });
}

TEST(ProviderRegistryTest, RejectsDeviceThatNoProviderDeclares)
{
    EXPECT_EQ(toString(parseCheckedPin("index:0=nnpa").device), "nnpa");
    EXPECT_THAT(captureErrorMessage([] { parseCheckedPin("index:0=tpu"); }), HasSubstr(R"("tpu" is not a device)"));
    EXPECT_THAT(captureErrorMessage([] { parseCheckedMemoryBudget("tpu=1GiB"); }),
                HasSubstr(R"("tpu" is not a device)"));
    EXPECT_THAT(getEditedPlacementError("/ops/0/device", "tpu"), HasSubstr(R"(index 0, "tpu" is not a device)"));
}

TEST(ProviderRegistryTest, RejectsInvalidPolicyOrOptionInPlacementFile)
{
    EXPECT_THAT(getEditedPlacementError("/policy", "fastest"), HasSubstr("no policy 'fastest'"));
    EXPECT_THAT(getEditedPlacementError("/options/precision", "f8"), HasSubstr(R"("f8" is not a precision)"));
    EXPECT_THAT(getEditedPlacementError("/options/threads", -1), HasSubstr(R"("threads" is -1)"));
    EXPECT_THAT(getEditedPlacementError("/options/threads", Json::array({4})), HasSubstr("expected an integer"));
    EXPECT_THAT(getEditedPlacementError("/options/fuse", "no"), HasSubstr("expected a boolean"));
}

TEST(ProviderRegistryTest, DefaultOptionsAreSavedButNotRestoredAsSettings)
{
    const ProviderOptions options{{"fuse", false}};
    const Json placement = placeOnZ(options);
    EXPECT_EQ(placement["options"]["precision"], "f32");
    EXPECT_EQ(placement["options"]["fuse"], false);
    EXPECT_EQ(parsePlacement(dumpJson(placement)).request.providerOptions, options);
}

} // namespace

} // namespace placelens::test
