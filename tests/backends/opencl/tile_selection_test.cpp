#include "backends/opencl/tuning/tile_selection.h"
#include "core/base/json.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr opencl::GpuLimits kLargeGpuLimits{1024, 1 << 20, 65536, 8};

opencl::GpuSetup makeGpuSetup(std::string_view tuning, opencl::GpuLimits limits = kLargeGpuLimits)
{
    std::vector<std::string> notices;
    return {&opencl::getTuningTarget(tuning, notices), limits};
}

opencl::GemmShape makeDenseShape(opencl::GemmShape shape)
{
    shape.imageRowCount = shape.batchSize * (shape.adjRhs ? shape.n : shape.k);
    return shape;
}

TEST(TileSelectionTest, RulesMatchPortBlas)
{
    const auto file = findReferenceFile("gemm-tuning-targets.json");
    if (!file)
        GTEST_SKIP();
    const Json examples = readJsonFile(*file).at("examples");
    ASSERT_FALSE(examples.empty());
    for (const Json& example : examples) {
        // portBLAS matrices are column-major.
        const opencl::GemmShape shape{example["N"],
                                      example["M"],
                                      example["K"],
                                      example["batch"],
                                      example["dtype"] == "f16",
                                      example["trans_b"] == 1,
                                      example["trans_a"] == 1};
        EXPECT_THAT(makeGpuSetup(example["target"].get<std::string>()).selectTile(shape).matchedRow,
                    testing::EndsWith(" " + example["rule"].get<std::string>()));
    }
}

TEST(TileSelectionTest, TablesMatchArmComputeLibrary)
{
    const auto file = findReferenceFile("mali-matmul-configs.json");
    if (!file)
        GTEST_SKIP();
    const Json examples = readJsonFile(*file).at("examples");
    ASSERT_FALSE(examples.empty());
    for (const Json& example : examples) {
        if (example["dtype"] == "q8")
            continue;
        const Json& sizes = example["mnkb"];
        opencl::GemmShape shape = makeDenseShape({sizes[0], sizes[1], sizes[2], sizes[3], example["dtype"] == "f16",
                                                  example["adj_lhs"], example["adj_rhs"]});
        if (example["lock_padding"])
            shape.imageRowCount = 0;
        const Json& blockSizes = example["m0_n0_k0_img"];
        const opencl::GemmTile expected =
            opencl::shrinkTileToFit({.itemRowCount = blockSizes[0], .itemColumnCount = blockSizes[1]}, shape);

        const opencl::TileChoice choice = makeGpuSetup("MALI_G710").selectTile(shape);
        EXPECT_THAT(choice.matchedRow, HasSubstr(example["role"].get<std::string>() + " row " + example["row"].dump()));
        EXPECT_EQ(
            std::tuple(choice.tile.itemRowCount, choice.tile.itemColumnCount, choice.tile.depthStep,
                       choice.tile.usesImage),
            std::tuple(expected.itemRowCount, expected.itemColumnCount, blockSizes[2].get<int>(), blockSizes[3] == 1));
    }
}

TEST(TileSelectionTest, UnsupportedImageFallsBackAndReportsReason)
{
    const opencl::GpuSetup maliSetup = makeGpuSetup("MALI_G710");
    const opencl::TileChoice exactChoice = maliSetup.selectTile(makeDenseShape({3136, 64, 64, 36}));
    EXPECT_TRUE(exactChoice.tile.usesImage);
    EXPECT_EQ(exactChoice.distance, 0);
    EXPECT_FALSE(exactChoice.isExtrapolated);

    EXPECT_THAT(maliSetup.selectTile({3136, 64, 64, 36}).fallbackReason, HasSubstr("padding is locked"));
    EXPECT_THAT(maliSetup.selectTile(makeDenseShape({128, 50257, 768})).fallbackReason, HasSubstr("multiple of 4"));
    const opencl::TileChoice oversizedChoice =
        maliSetup.selectTile(makeDenseShape({.m = 128, .n = 128256, .k = 4096, .adjRhs = true}));
    EXPECT_THAT(oversizedChoice.fallbackReason, HasSubstr("over the device's limit of 65536"));
    EXPECT_FALSE(oversizedChoice.tile.usesImage);
    EXPECT_TRUE(oversizedChoice.isExtrapolated);
}

TEST(TileSelectionTest, TileExceedingDeviceLimitsFallsBackToDefault)
{
    const opencl::GemmShape largeKShape{.m = 64, .n = 64, .k = 4096, .isHalf = true};
    const opencl::TileChoice limitedChoice = makeGpuSetup("AMD_GPU", {256, 1 << 20}).selectTile(largeKShape);
    EXPECT_EQ(limitedChoice.matchedRow, "DEFAULT rule default-f16-1");
    EXPECT_THAT(limitedChoice.fallbackReason, HasSubstr("1024 work-items"));
    EXPECT_THAT(makeGpuSetup("NVIDIA_GPU", {1024, 1024}).selectTile(largeKShape).fallbackReason,
                HasSubstr("local memory"));
    EXPECT_EQ(makeGpuSetup("DEFAULT", {1}).selectTile(largeKShape).tile.getGroupSize(), 1);
}

TEST(TileSelectionTest, SelectsNearestTunedRowWithinMaxLogDistance)
{
    opencl::GpuSetup setup = makeGpuSetup("DEFAULT");
    setup.tunedRows = {{{16, 512, 512}, opencl::parseGemmTile("2x8"), opencl::parseGemmTile("2x8")},
                       {{256, 512, 512}, opencl::parseGemmTile("4x8 image"), opencl::parseGemmTile("8x8")}};
    // 100 is nearer to 16 by difference, and to 256 by ratio.
    EXPECT_EQ(setup.selectTile(makeDenseShape({100, 512, 512})).tile, opencl::parseGemmTile("4x8 image"));
    EXPECT_EQ(setup.selectTile({100, 512, 512}).tile, opencl::parseGemmTile("8x8"));
    EXPECT_EQ(setup.selectTile({32, 512, 512}).distance, 1);
    EXPECT_THAT(setup.selectTile({256, 512, 8}).matchedRow, HasSubstr("DEFAULT"));
    EXPECT_THAT(setup.selectTile({.m = 256, .n = 512, .k = 512, .adjRhs = true}).matchedRow, HasSubstr("DEFAULT"));
}

TEST(TileSelectionTest, ChecksArmBlockRulesAndShrinksTileToMatrix)
{
    EXPECT_EQ(opencl::checkBlockSizeConstraints(opencl::parseGemmTile("5x4 k=4"), false, false), "");
    EXPECT_THAT(opencl::checkBlockSizeConstraints(opencl::parseGemmTile("5x4 k=4"), true, false), HasSubstr("M0"));
    EXPECT_THAT(opencl::checkBlockSizeConstraints(opencl::parseGemmTile("4x6 k=4"), false, false), HasSubstr("N0"));
    EXPECT_EQ(opencl::checkBlockSizeConstraints(opencl::parseGemmTile("4x4 k=7"), true, false), "");
    EXPECT_THAT(opencl::checkBlockSizeConstraints(opencl::parseGemmTile("4x4 k=7"), true, true), HasSubstr("K0"));

    EXPECT_EQ(opencl::shrinkTileToFit(opencl::parseGemmTile("6x8 vector=8"), {5, 7}),
              opencl::parseGemmTile("5x4 vector=4"));
    EXPECT_EQ(opencl::shrinkTileToFit(opencl::parseGemmTile("8x8 vector=8"), {.m = 5, .n = 3, .adjLhs = true}),
              opencl::parseGemmTile("4x3"));
    EXPECT_DOUBLE_EQ(
        opencl::computeGemmGrid(opencl::parseGemmTile("4x4 group=8x8"), {33, 32, 10}, kLargeGpuLimits).utilization,
        33.0 / 64);
}

TEST(TuningTargetTest, RuleComparisonRejectsUnknownOperator)
{
    EXPECT_TRUE(opencl::parseShapePredicate("k < 4")({.k = 3}));
    EXPECT_FALSE(opencl::parseShapePredicate("k < 4")({.k = 4}));
    EXPECT_THAT(captureErrorMessage([] { opencl::parseShapePredicate("k != 4"); }),
                HasSubstr("'k != 4' has the unknown operator '!='"));
}

TEST(TuningTargetTest, SelectsByVendorAndAcceptsDeprecatedAlias)
{
    EXPECT_EQ(opencl::selectTuningTargetName("NVIDIA Corporation", "Tesla T4"), "NVIDIA_GPU");
    EXPECT_EQ(opencl::selectTuningTargetName("Advanced Micro Devices, Inc.", "gfx90a"), "AMD_GPU");
    EXPECT_EQ(opencl::selectTuningTargetName("Intel(R) Corporation", "Intel(R) Arc(TM) A770 Graphics"), "INTEL_GPU");
    EXPECT_EQ(opencl::selectTuningTargetName("ARM", "Mali-G615 r1p3"), "MALI_G715");
    EXPECT_EQ(opencl::selectTuningTargetName("ARM", "Mali-G610 r0p0"), "MALI_G710");
    EXPECT_EQ(opencl::selectTuningTargetName("QUALCOMM", "Adreno"), "DEFAULT");

    std::vector<std::string> notices;
    EXPECT_EQ(opencl::getTuningTarget("DEFAULT_CPU", notices).name, "DEFAULT");
    EXPECT_THAT(notices, ElementsAre(HasSubstr("DEFAULT_CPU is read as DEFAULT")));
    EXPECT_THAT(captureErrorMessage([] { makeGpuSetup("POWER_VR"); }), HasSubstr("Use one of AMD_GPU, DEFAULT"));
}

} // namespace
} // namespace placelens::test
