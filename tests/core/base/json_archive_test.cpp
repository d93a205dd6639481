#include "core/base/json_archive.h"
#include "tests/support/errors.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

struct ArchivedJob
{
    struct Stage
    {
        Microseconds time{};

        bool operator==(const Stage&) const = default;
    };

    std::string name;
    int retryCount = 3;
    std::optional<double> weight;
    std::string note;
    std::vector<Stage> stages;

    bool operator==(const ArchivedJob&) const = default;
};

template <typename Archive>
void mapArchivedJob(Archive& archive, Mapped<Archive, ArchivedJob> job)
{
    archive.mapRequired("name", job.name);
    archive.mapOptional("retries", job.retryCount, NonNegativeCodec());
    archive.mapOptional("weight", job.weight);
    archive.mapOmittable("note", job.note);
    archive.writeDerivedMember("stage_count", job.stages.size());
    archive.mapOptional("stages", job.stages, [&](auto& stage) { archive.mapRequired("us", stage.time); });
}

ArchivedJob parseArchivedJob(std::string_view text)
{
    const Json json = parseJson(text);
    JsonInputArchive archive(json);
    ArchivedJob job;
    mapArchivedJob(archive, job);
    return job;
}

TEST(JsonArchiveTest, OneMappingWritesAndReadsRecord)
{
    const ArchivedJob job{.name = "a", .retryCount = 1, .stages = {{Microseconds(1.5)}, {Microseconds(2)}}};
    constexpr std::string_view expectedText =
        R"({"name":"a","retries":1,"weight":null,"stage_count":2,"stages":[{"us":1.5},{"us":2.0}]})";

    Json tree;
    JsonTreeArchive treeArchive(tree);
    mapArchivedJob(treeArchive, job);
    EXPECT_EQ(tree.dump(), expectedText);

    JsonWriter writer(JsonStringEncoding::Lossless);
    JsonStreamArchive streamArchive(writer);
    writer.writeValue([&] { mapArchivedJob(streamArchive, job); });
    EXPECT_EQ(parseJson(writer.takeText()).dump(), expectedText);

    EXPECT_EQ(parseArchivedJob(expectedText), job);
}

TEST(JsonArchiveTest, MissingOrNullKeyKeepsDefault)
{
    EXPECT_EQ(parseArchivedJob(R"({"name": "a", "retries": null, "note": "n", "stage_count": "ignored"})"),
              (ArchivedJob{.name = "a", .retryCount = 3, .note = "n"}));
}

TEST(JsonArchiveTest, ErrorNamesKey)
{
    const auto getError = [](std::string_view text) { return captureErrorMessage([&] { parseArchivedJob(text); }); };
    EXPECT_THAT(getError(R"({"name": "a", "stages": [{}]})"), testing::HasSubstr(R"("us" is missing)"));
    EXPECT_THAT(getError(R"({"name": 1})"), testing::HasSubstr(R"("name" is invalid)"));
    EXPECT_THAT(getError(R"({"name": "a", "retries": -2})"), testing::HasSubstr(R"("retries" is -2)"));
}

TEST(JsonArchiveTest, TreeArchiveExtendsExistingRows)
{
    Json tree = parseJson(R"({"stages": [{"id": 7}, {"id": 8}]})");
    JsonTreeArchive archive(tree);
    mapArchivedJob(archive, ArchivedJob{.stages = {{Microseconds(1.5)}}});
    EXPECT_EQ(tree["stages"].dump(), R"([{"id":7,"us":1.5},{"id":8}])");
}

TEST(JsonArchiveTest, IsMappedIdentifiesMembersThatWereRead)
{
    const Json json = parseJson(R"({"name": "a", "weight": null, "extra": 1})");
    JsonInputArchive archive(json);
    ArchivedJob job;
    mapArchivedJob(archive, job);
    EXPECT_TRUE(archive.isMapped("name"));
    EXPECT_TRUE(archive.isMapped("weight"));
    EXPECT_FALSE(archive.isMapped("extra"));
    EXPECT_FALSE(archive.isMapped("note"));
}

} // namespace
} // namespace placelens::test
