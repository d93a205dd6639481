#include "app/service/remote/job_files.h"
#include "app/service/workspace.h"
#include "core/model/model.h"
#include "core/model/proto_conversion.h"
#include "tests/app/service/remote/remote_test.h"
#include "tests/support/errors.h"

#include <onnx/onnx_pb.h>

#include <array>
#include <set>

namespace placelens::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Vector = std::array<float, 4>;

std::string serializeVector(const Vector& values)
{
    return {reinterpret_cast<const char*>(values.data()), sizeof(values)};
}

void writeInputTensor(const fs::path& path, const Vector& values)
{
    onnx::TensorProto tensor;
    tensor.set_data_type(onnx::TensorProto::FLOAT);
    tensor.add_dims(4);
    tensor.set_raw_data(serializeVector(values));
    fs::create_directories(path.parent_path());
    writeFileAtomically(path, tensor.SerializeAsString());
}

Vector readOutputTensor(const fs::path& path)
{
    onnx::TensorProto tensor;
    EXPECT_TRUE(tensor.ParseFromString(readFile(path)));
    Vector values{};
    tensor.raw_data().copy(reinterpret_cast<char*>(values.data()), sizeof(values));
    return values;
}

/// Writes y = x + w, where w is in the external data file `location`.
void writeAddModel(const fs::path& path, const std::string& location)
{
    onnx::ModelProto model;
    EXPECT_TRUE(
        model.ParseFromString(readFile(writeModel("g (float[4] x) => (float[4] y) { y = Add(x, w) }", {{"w", {4}}}))));
    onnx::TensorProto& weight = *model.mutable_graph()->mutable_initializer(0);
    weight.clear_raw_data();
    setExternalData(weight, location, 0, sizeof(Vector));
    fs::create_directories(path.parent_path());
    writeFileAtomically(path, model.SerializeAsString());
}

/// Returns the names of the files that a new connection sends for `job`.
std::set<std::string> listSentFiles(const worker::Job& job)
{
    std::set<std::string> names;
    worker::Connection().executeJob(job, [&](std::string_view stage, double /*fraction*/) {
        if (constexpr std::string_view kPrefix = "Sending "; stage.starts_with(kPrefix))
            names.emplace(stage.substr(kPrefix.size(), stage.rfind(" to ") - kPrefix.size()));
    });
    return names;
}

TEST_F(RemoteTest, RunTransfersFilesWithSpecialCharactersInPaths)
{
    const fs::path directory = makeScratchPath(" a'b \"c\" $(d) `e`;\n*\xe9");
    const fs::path modelPath = directory / "snapshot/-it's $HOME\n.onnx";
    // The layout of a Hugging Face cache.
    writeAddModel(directory / "blobs/1", "data/w.bin");
    writeFileAtomically(directory / "blobs/2", serializeVector({10, 20, 30, 40}));
    fs::create_directories(directory / "snapshot/data");
    fs::create_symlink("../blobs/1", modelPath);
    fs::create_symlink("../../blobs/2", directory / "snapshot/data/w.bin");
    writeInputTensor(directory / "inputs/input_0.pb", {1, 2, 3, 4});
    fs::copy_file(getResourceDirectory() / "targets/z17.json", directory / "target.json");

    const ProcessResult result =
        runOnHost({"run", modelPath, "--target", directory / "target.json", "--policy", "cpu", "--repeat", "1",
                   "--inputs", directory / "inputs", "--save-outputs", directory / "new/outputs", "--format", "json"});

    ASSERT_EQ(result.exitCode, 0) << result.stderrText;
    EXPECT_EQ(readOutputTensor(directory / "new/outputs/output_0.pb"), (Vector{11, 22, 33, 44}));
    EXPECT_THAT(result.stdoutText, testing::Not(HasSubstr(getRemoteCache().string())));
    EXPECT_EQ(fs::status(getRemoteCache()).permissions(), fs::perms::owner_all);
}

TEST_F(RemoteTest, SendsEachFileOnceUntilItIsEdited)
{
    const fs::path directory = makeScratchPath("");
    writeAddModel(directory / "model.onnx", "w.bin");
    writeFileAtomically(directory / "w.bin", serializeVector({10, 20, 30, 40}));
    writeInputTensor(directory / "x.pb", {1, 2, 3, 4});
    worker::Job job = makeRunJob(directory / "model.onnx", server.getDestination());
    job.request.policy = Policy::Cpu;
    job.request.run.inputPath = directory / "x.pb";
    job.request.run.outputDirectory = directory / "outputs";

    EXPECT_THAT(listSentFiles(job), ElementsAre("model.onnx", "w.bin", "x.pb"));
    EXPECT_THAT(listSentFiles(job), IsEmpty());

    const auto modificationTime = fs::last_write_time(directory / "w.bin");
    writeFileAtomically(directory / "w.bin", serializeVector({50, 60, 70, 80}));
    fs::last_write_time(directory / "w.bin", modificationTime);
    EXPECT_THAT(listSentFiles(job), ElementsAre("w.bin"));
    EXPECT_EQ(readOutputTensor(directory / "outputs/output_0.pb"), (Vector{51, 62, 73, 84}));
}

TEST_F(RemoteTest, SendsOnlyMatchedInputFiles)
{
    const fs::path directory = makeScratchPath("");
    writeInputTensor(directory / "x.pb", {1, 2, 3, 4});
    writeInputTensor(directory / "unrelated.pb", {5, 6, 7, 8});
    worker::Job job = makeRunJob(writeReluModel(), server.getDestination());
    job.request.run.inputPath = directory;

    EXPECT_THAT(listSentFiles(job),
                testing::UnorderedElementsAre(fs::path(job.request.model).filename().string(), "x.pb"));
}

TEST_F(RemoteTest, NeverSendsInputPathThatHoldsNoInputs)
{
    worker::Job job = makeRunJob(writeReluModel(), server.getDestination());
    for (const char* extension : {".txt", ".npy"}) {
        job.request.run.inputPath = makeScratchPath(extension);
        writeFileAtomically(job.request.run.inputPath, "private");
        EXPECT_THAT(captureErrorMessage([&] {
                        connection.executeJob(job, callAtStage("Sending", [] { ADD_FAILURE() << "sent a file"; }));
                    }),
                    HasSubstr(job.request.run.inputPath.string()));
    }

    job.task = worker::Task::EstimateCosts;
    EXPECT_THAT(listSentFiles(job), ElementsAre(fs::path(job.request.model).filename().string()));
}

TEST_F(RemoteTest, RejectsReportOfModelThatChangedDuringRun)
{
    const Request request = makeRunJob(writeReluModel(), server.getDestination()).request;
    const std::string otherModel = readFile(writeModel("g (float[4] x) => (float[4] y) { a = Neg(x) y = Abs(a) }"));
    const auto replaceModel = callAtStage("Running", [&] { writeFileAtomically(request.model, otherModel); });

    EXPECT_THAT(captureErrorMessage([&] { Workspace().runModel(request, replaceModel); }),
                HasSubstr("changed during the run"));
}

TEST_F(RemoteTest, InterruptedUploadIsSentAgain)
{
    const fs::path modelPath =
        writeModel("g (float[1,1024] x) => (float[1,1024] y) { y = MatMul(x, w) }", {{"w", {1024, 1024}}});
    const worker::Job job = makeRunJob(modelPath, server.getDestination());
    const auto cancelUpload = [](std::string_view stage, double fraction) {
        if (stage.starts_with("Sending") && fraction > 0.5)
            throw CancelledError();
    };
    EXPECT_THROW(connection.executeJob(job, cancelUpload), CancelledError);
    ASSERT_TRUE(waitForRemoteExit());

    EXPECT_TRUE(fs::is_empty(getRemoteCache() / "blobs"));
    EXPECT_TRUE(fs::is_empty(getRemoteCache() / "tmp"));
    EXPECT_THAT(listSentFiles(job), ElementsAre(modelPath.filename().string()));
    EXPECT_TRUE(readFile(fs::directory_iterator(getRemoteCache() / "blobs")->path()) == readFile(modelPath));
}

TEST_F(RemoteTest, FileThatChangesDuringUploadIsNotCached)
{
    const fs::path modelPath = writeReluModel();
    const auto editModel = callAtStage("Finding the files", [&] { writeFileAtomically(modelPath, "edited"); });

    EXPECT_THAT(
        captureErrorMessage([&] { connection.executeJob(makeRunJob(modelPath, server.getDestination()), editModel); }),
        HasSubstr("changed while it was sent"));
    EXPECT_TRUE(fs::is_empty(getRemoteCache() / "blobs"));
}

TEST_F(RemoteTest, CacheEvictsOnlyUnusedFiles)
{
    const worker::Job usedJob = makeRunJob(writeReluModel(), server.getDestination());
    const worker::Job unusedJob =
        makeRunJob(writeModel("g (float[4] x) => (float[4] y) { y = Neg(x) }"), server.getDestination());
    connection.executeJob(usedJob, ignoreProgress);
    connection.executeJob(unusedJob, ignoreProgress);
    for (const auto& entry : fs::recursive_directory_iterator(getRemoteCache()))
        fs::last_write_time(entry, fs::file_time_type::clock::now() - std::chrono::days(8));

    EXPECT_THAT(listSentFiles(usedJob), IsEmpty());
    EXPECT_THAT(listSentFiles(unusedJob), testing::SizeIs(1));
}

TEST_F(RemoteTest, SavedOutputsNeverReplaceReferenceOutput)
{
    worker::Job job = makeRunJob(writeReluModel(), server.getDestination());
    job.request.run.outputDirectory = makeScratchPath("");
    writeInputTensor(job.request.run.outputDirectory / "output_0.pb", {1, 2, 3, 4});

    EXPECT_THAT(captureErrorMessage([&] { connection.executeJob(job, ignoreProgress); }),
                HasSubstr("may be a reference output"));
    EXPECT_EQ(readOutputTensor(job.request.run.outputDirectory / "output_0.pb"), (Vector{1, 2, 3, 4}));
}

TEST_F(RemoteTest, ErrorNamesLocalPath)
{
    const fs::path directory = makeScratchPath("");
    writeAddModel(directory / "model.onnx", "missing.bin");
    const worker::Job job = makeRunJob(directory / "model.onnx", server.getDestination());

    EXPECT_THAT(captureErrorMessage([&] { connection.executeJob(job, ignoreProgress); }),
                HasSubstr(fmt::format("weights file {}/missing.bin is missing", directory.string())));
}

TEST(JobFilesTest, OmitsExternalDataOutsideModelDirectory)
{
    const fs::path directory = makeScratchPath("");
    fs::create_directories(directory / "model");
    writeFileAtomically(directory / "private.bin", serializeVector({}));
    fs::create_symlink("../private.bin", directory / "model/link.bin");

    for (const std::string& location :
         std::vector<std::string>{"../private.bin", "link.bin", directory / "private.bin"}) {
        writeAddModel(directory / "model/model.onnx", location);
        EXPECT_THAT(worker::listModelFileNames(Model(directory / "model/model.onnx")), ElementsAre("model.onnx"));
    }
}

} // namespace
} // namespace placelens::test
