#include "core/base/log_file.h"

#include "core/base/files.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::test {
namespace {

constexpr std::string_view kSampleLogHeader = "[2027-01-01 00:00:00.000] [1] [info] PlaceLens log, version 1: a\n";

TEST(SharedLogFileTest, KeepsHeaderAndNewestLinesOfTwoWritersWithinSizeLimit)
{
    const auto path = makeScratchPath(".log");
    SharedLogFile firstWriter(path);
    SharedLogFile secondWriter(path);
    firstWriter.appendLine(kSampleLogHeader);
    secondWriter.appendLine(kSampleLogHeader);
    constexpr std::size_t kLineBytes = 1000;
    constexpr std::size_t kLineCount = 3 * SharedLogFile::kMaxBytes / kLineBytes;
    std::string allLines;
    for (std::size_t index = 0; index < kLineCount; ++index) {
        const std::string line = fmt::format("{:{}}\n", index, kLineBytes - 1);
        (index % 2 == 0 ? firstWriter : secondWriter).appendLine(line);
        allLines += line;
    }

    const std::string text = readFile(path);
    ASSERT_TRUE(text.starts_with(kSampleLogHeader));
    const std::string keptLines = text.substr(kSampleLogHeader.size());
    EXPECT_TRUE(allLines.ends_with(keptLines));
    EXPECT_EQ(keptLines.size() % kLineBytes, 0U);
    EXPECT_GE(keptLines.size(), SharedLogFile::kMaxBytes / 2);
    EXPECT_LE(text.size(), SharedLogFile::kMaxBytes + kLineBytes);
}

TEST(SharedLogFileTest, RejectsFileOfAnotherKind)
{
    const auto path = makeScratchPath(".log");
    writeFileAtomically(path, "notes\n");
    EXPECT_THAT(captureErrorMessage([&] { const SharedLogFile file(path); }),
                testing::HasSubstr("is not a PlaceLens log"));
    EXPECT_EQ(readFile(path), "notes\n");
}

TEST(SharedLogFileTest, InMemoryLogIsSharedThroughDescriptorPath)
{
    const auto file = SharedLogFile::createInMemory();
    file->appendLine(kSampleLogHeader);
    SharedLogFile(file->getDescriptorPath()).appendLine("second writer\n");
    EXPECT_EQ(file->readText(), std::string(kSampleLogHeader) + "second writer\n");
}

} // namespace
} // namespace placelens::test
