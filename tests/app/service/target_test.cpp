#include "app/service/catalog.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::HasSubstr;

std::string getEditedTargetError(const std::function<void(Json&)>& applyEdit)
{
    Json json = readJsonFile(getResourceDirectory() / "targets" / "z17.json");
    applyEdit(json);
    const auto path = makeScratchPath(".json");
    writeFileAtomically(path, json.dump());
    return captureErrorMessage([&] { loadTarget(path); });
}

TEST(TargetFileTest, ErrorIdentifiesInvalidKeyOrValue)
{
    EXPECT_THAT(getEditedTargetError([](Json& json) { json["nnpa"]["limits"]["kernal"] = 3; }),
                HasSubstr(R"(unknown key "kernal")"));
    EXPECT_THAT(getEditedTargetError([](Json& json) { json.erase("march"); }), HasSubstr(R"("march" is missing)"));
    EXPECT_THAT(getEditedTargetError([](Json& json) { json["regressions"][0]["intercept_s"] = "1,5"; }),
                HasSubstr(R"("intercept_s" is invalid)"));
    EXPECT_THAT(getEditedTargetError([](Json& json) { json["regressions"].erase(0); }),
                HasSubstr("no regression for Add"));
    EXPECT_THAT(getEditedTargetError([](Json& json) { json["stand_ins"]["Erf"] = {{"Gleu", 1}}; }), HasSubstr("Gleu"));
    EXPECT_THAT(getEditedTargetError([](Json& json) { json["version"] = 2; }), HasSubstr("version 2"));
}

TEST(TargetFileTest, ErrorNamesEachMisspelledKey)
{
    for (const char* name : {"z17.json", "nvidia-t4.json", "opencl.json"}) {
        Json target = readJsonFile(getResourceDirectory() / "targets" / name);
        if (target.contains("march"))
            target["refits"] =
                parseJson(R"([{"op": "Add", "device": "cpu", "intercept_s": 0, "scale": 1, "range_s": [0, 1]}])");

        const std::function<void(const Json::json_pointer&)> checkMisspelledKeys =
            [&](const Json::json_pointer& pointer) {
                const Json& parent = target.at(pointer);
                if (parent.is_array())
                    checkMisspelledKeys(pointer / 0);
                // The keys of "stand_ins" are op types, which may be a user's own.
                if (!parent.is_object() || pointer.to_string() == "/stand_ins")
                    return;
                for (const auto& entry : parent.items()) {
                    const std::string error = getEditedTargetError([&](Json& json) {
                        json = target;
                        json[pointer].erase(entry.key());
                        json[pointer][entry.key() + "q"] = entry.value();
                    });
                    EXPECT_THAT(error, HasSubstr('"' + entry.key() + "q\"")) << name;
                    checkMisspelledKeys(pointer / entry.key());
                }
            };
        checkMisspelledKeys(Json::json_pointer());
    }
}

TEST(TargetFileTest, RejectsKeyOfAnotherTargetKind)
{
    EXPECT_THAT(getEditedTargetError([](Json& json) { json["opencl"] = "gpu"; }),
                HasSubstr(R"("opencl" is only for the kind "this-machine")"));
}

} // namespace
} // namespace placelens::test
