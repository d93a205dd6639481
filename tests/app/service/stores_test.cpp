#include "backends/opencl/programs.h"
#include "backends/opencl/tuning/tuned_tiles_file.h"
#include "backends/opencl/tuning/tuning_store.h"
#include "backends/runtime/calibrator.h"
#include "core/base/files.h"
#include "core/base/store_file.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <thread>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class StoreTest : public testing::Test
{
protected:
    void SetUp() override
    {
        std::filesystem::remove_all(opencl::getTunedRowsPath().parent_path());
        std::filesystem::create_directories(opencl::getTunedRowsPath().parent_path());
    }
    void TearDown() override { std::filesystem::remove_all(opencl::getTunedRowsPath().parent_path()); }

    std::vector<std::string> messages;
};

TEST(StoreFileTest, ConcurrentProcessesLoseNoUpdates)
{
    constexpr int kProcessCount = 4;
    constexpr int kUpdateCount = 20;
    const std::filesystem::path path = makeScratchPath("") / "counter";
    std::vector<pid_t> children;
    while (children.size() < kProcessCount) {
        if (children.emplace_back(::fork()) != 0)
            continue;
        for (int update = 0; update < kUpdateCount; ++update) {
            StoreFile file(path);
            std::string content;
            std::vector<std::string> messages;
            file.read([&](const auto& storePath) { content = readFile(storePath); }, "counter", messages);
            file.write([&](const auto& storePath) { writeFileAtomically(storePath, content + '|'); });
        }
        ::_exit(0);
    }
    for (const pid_t child : children)
        ::waitpid(child, nullptr, 0);
    EXPECT_EQ(readFile(path).size(), kProcessCount * kUpdateCount);
}

TEST_F(StoreTest, KeepsRowsFromConcurrentTuners)
{
    {
        std::vector<std::jthread> tuners;
        for (std::int64_t m = 1; m <= 4; ++m) {
            tuners.emplace_back([m] {
                for (const std::int64_t n : {1, 2, 3, 4, 5, 1})
                    opencl::storeTunedRow({{m, n, 8}, {}, {}});
            });
        }
    }
    EXPECT_EQ(opencl::loadTunedRows(messages).size(), 4 * 5);
    EXPECT_THAT(messages, testing::IsEmpty());
}

TEST_F(StoreTest, RenamesCorruptTuningFileAndStartsEmpty)
{
    for (const std::string corruptContent : {"", R"({"format": "placelens-tuned-ti)",
                                             R"({"format": "placelens-tuned-tiles", "version": 1, "rows": [7]})"}) {
        writeFileAtomically(opencl::getTunedRowsPath(), corruptContent);
        messages.clear();
        EXPECT_THAT(opencl::loadTunedRows(messages), testing::IsEmpty());
        opencl::storeTunedRow({});

        EXPECT_EQ(opencl::loadTunedRows(messages).size(), 1);
        const std::string backupPath = opencl::getTunedRowsPath().string() + ".damaged";
        EXPECT_THAT(messages, ElementsAre(HasSubstr("renamed to " + backupPath)));
        EXPECT_EQ(readFile(backupPath), corruptContent);
    }
}

TEST_F(StoreTest, KeepsTilesTunedForPreviousKernelVersion)
{
    const std::string& identity = opencl::getDeviceIdentity();
    const std::vector<opencl::TunedRow> previousRows = {{{7, 8, 9, 1}}};
    const std::filesystem::path directory = opencl::getTunedRowsPath().parent_path();
    opencl::writeTunedRows(directory / "earlier.json", previousRows,
                           identity.substr(0, identity.size() - 8) + "01234567");
    opencl::writeTunedRows(directory / "other.json", std::vector<opencl::TunedRow>{{{1, 2, 3, 1}}},
                           "Another GPU, kernels 01234567");

    EXPECT_EQ(opencl::loadTunedRows(messages), previousRows);
    opencl::storeTunedRow({{4, 5, 6, 1}});
    EXPECT_EQ(opencl::loadTunedRows(messages).size(), 2);
    EXPECT_EQ(opencl::readTunedRows(directory / "earlier.json"), previousRows);
}

TEST_F(StoreTest, PreservesTuningFileOfNewerVersion)
{
    const std::string newerContent = R"({"format": "placelens-tuned-tiles", "version": 2})";
    writeFileAtomically(opencl::getTunedRowsPath(), newerContent);

    EXPECT_THAT(opencl::loadTunedRows(messages), testing::IsEmpty());
    EXPECT_THAT(messages, ElementsAre(AllOf(HasSubstr(opencl::getTunedRowsPath().string()), HasSubstr("version 2"))));
    EXPECT_THAT(captureErrorMessage([] { opencl::storeTunedRow({}); }), HasSubstr("Update PlaceLens"));
    EXPECT_EQ(readFile(opencl::getTunedRowsPath()), newerContent);
}

TEST_F(StoreTest, PreservesCalibrationOfNewerVersionAndStillEstimates)
{
    const CalibrationStore store("a device with a newer store");
    const auto makeQuickCalibration = [] {
        return Calibration{true, {{{.op = "Relu", .sizes = {8}}, Microseconds(1)}}};
    };
    const auto file = store.save(makeQuickCalibration());
    const std::string newerContent = R"({"format": "placelens-calibration", "version": 2})";
    writeFileAtomically(file, newerContent);

    Calibrator calibrator("a device with a newer store", [&](auto&&...) { return makeQuickCalibration(); });
    calibrator.load(ignoreProgress);
    EXPECT_EQ(calibrator.getCalibration().samples.size(), 1);
    EXPECT_THAT(calibrator.getNotices(), ElementsAre(HasSubstr("version 2"), HasSubstr("not stored")));
    EXPECT_EQ(readFile(file), newerContent);
    std::filesystem::remove(file);
}

} // namespace
} // namespace placelens::test
