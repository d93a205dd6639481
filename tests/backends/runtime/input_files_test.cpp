#include "backends/runtime/input_conversion.h"
#include "backends/runtime/inputs.h"
#include "core/model/tensor_file.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"
#include "tests/support/stored_formats.h"

#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <ranges>

namespace placelens::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// Runs `script` in a new directory, so that NumPy itself writes the files.
std::filesystem::path writeWithNumpy(const std::string& script)
{
    auto directory = makeScratchPath("");
    std::filesystem::create_directory(directory);
    const ProcessResult outcome =
        runPython({"-c", "import os, sys, zipfile, numpy as np\nos.chdir(sys.argv[1])\n" + script, directory});
    EXPECT_EQ(outcome.exitCode, 0) << outcome.stderrText;
    return directory;
}

using FileTensors = std::vector<std::pair<std::string, std::string>>;

/// Writes a .pb file for each pair of a file name and a tensor name. The file at index K holds the value K.
std::filesystem::path writeScalarFiles(const FileTensors& files)
{
    auto directory = makeScratchPath("");
    for (float value = 0; const auto& [file, name] : files) {
        std::filesystem::create_directories((directory / file).parent_path());
        writeTensorFile(directory / file, name, Tensor::fromVector<float>(DataType::Float32, {1}, {value++}));
    }
    return directory;
}

std::vector<double> readScalarInputs(std::string_view first, std::string_view second, const FileTensors& files)
{
    const auto graph = makeGraph(
        fmt::format(R"(g (float[1] "{0}", float[1] "{1}") => (y) {{ y = Sub("{0}", "{1}") }})", first, second));
    const auto tensors = readInputs(*graph, writeScalarFiles(files)).tensors;
    return {tensors.at(0).toDoubles().at(0), tensors.at(1).toDoubles().at(0)};
}

TEST(InputFileTest, ReadsEveryNumpyLayoutAndContainer)
{
    const auto graph = makeGraph("g (float[2,3,4] x, int64[2] ids) => (y) { y = Gather(x, ids) }");
    const auto root = writeWithNumpy(R"(
x, ids = np.arange(24, dtype='f4').reshape(2, 3, 4), np.array([1, -2])
for name, a, b in [('named', x, ids), ('fortran', np.asfortranarray(x), ids), ('big', x.astype('>f4'), ids.astype('>i8')),
                   ('converted', np.asfortranarray(x.astype('>f8')), ids.astype('i4'))]:
    os.mkdir(name); np.save(name + '/x.npy', a); np.save(name + '/ids.npy', b)
os.mkdir('archive'); np.savez('archive/all.npz', ids=ids, unused=np.array(['text']), x=x)
np.savez_compressed('deflated.npz', x=x, ids=ids)
np.savez('positional.npz', x, ids)
zipfile.ZIP64_LIMIT = 8
np.savez_compressed('zip64.npz', x=x, ids=ids)
)");
    const auto expected = std::views::iota(0, 24) | std::ranges::to<std::vector<double>>();
    for (const char* path : {"named", "fortran", "big", "converted", "archive", "archive/all.npz", "deflated.npz",
                             "positional.npz", "zip64.npz"}) {
        const RunInputs inputs = readInputs(*graph, root / path);
        EXPECT_EQ(inputs.tensors.at(0).getType(), graph->getType(graph->inputs[0])) << path;
        EXPECT_EQ(inputs.tensors[0].toDoubles(), expected) << path;
        EXPECT_THAT(inputs.tensors.at(1).getValues<std::int64_t>(), ElementsAre(1, -2)) << path;
    }
    EXPECT_THAT(readInputs(*graph, root / "converted").assumptions,
                ElementsAre(HasSubstr("float64 to float32: 'x'"), HasSubstr("int32 to int64: 'ids'")));
}

TEST(InputFileTest, CorruptArchiveNeverYieldsOtherValues)
{
    const auto graph = makeGraph("g (int64[3] x) => (y) { y = Abs(x) }");
    const auto root = writeWithNumpy("np.savez('a.npz', x=[7, 8, 9]); zipfile.ZIP64_LIMIT = 8\n"
                                     "np.savez_compressed('b.npz', x=[7, 8, 9])");
    const auto corruptPath = root / "corrupt.npz";
    for (const char* name : {"a.npz", "b.npz"}) {
        const std::string originalBytes = readFile(root / name);
        for (std::size_t offset = 0; offset < originalBytes.size(); ++offset) {
            std::string bytes = originalBytes;
            bytes[offset] = static_cast<char>(~bytes[offset]);
            std::ofstream(corruptPath) << bytes;
            try {
                EXPECT_THAT(readInputs(*graph, corruptPath).tensors.at(0).toIntegers(), ElementsAre(7, 8, 9));
            } catch (const Error& error) {
                EXPECT_THAT(error.what(), HasSubstr("corrupt.npz"));
            }
        }
    }
}

TEST(InputFileTest, RejectsTensorForInputWithInitializer)
{
    const auto graph = makeGraph("g (float[2] x, float[2] w) => (y) { y = Mul(x, w) }", {{"w", {2}}});
    const auto root = writeWithNumpy("np.savez('both.npz', x=np.ones(2), w=np.ones(2))");
    DimBindings dims;
    EXPECT_THAT(captureErrorMessage([&] { bindInputDims(*graph->model, root / "both.npz", {}, dims); }),
                HasSubstr("'w', which has an initializer"));
}

TEST(InputFileTest, TensorNameOverridesFileName)
{
    EXPECT_THAT(readScalarInputs("a", "b", {{"input_0.pb", "b"}, {"input_1.pb", "a"}}), ElementsAre(1, 0));
    EXPECT_THAT(readScalarInputs("a", "b", {{"first.pb", "a"}, {"second.pb", "b"}, {"output_0.pb", "a"}}),
                ElementsAre(0, 1));
    EXPECT_THAT(readScalarInputs("a", "b", {{"input_0.pb", "old_name"}, {"input_1.pb", ""}}), ElementsAre(0, 1));
}

TEST(InputFileTest, MatchesNamesWithSeparators)
{
    for (const auto& [first, second] :
         FileTensors{{"enc/x.pb", "ids:0.pb"}, {"_enc_x.pb", "ids_0.pb"}, {"enc_x.pb", "ids-0.pb"}})
        EXPECT_THAT(readScalarInputs("/enc/x", "ids:0", {{first, ""}, {second, ""}}), ElementsAre(0, 1)) << first;
}

TEST(InputFileTest, ResolvesInputsNamedLikeIndexedFiles)
{
    EXPECT_THAT(readScalarInputs("input_1", "input_2", {{"input_1.pb", ""}, {"input_2.pb", ""}}), ElementsAre(0, 1));
    EXPECT_THAT(readScalarInputs("input_1", "input_2", {{"input_0.pb", ""}, {"input_1.pb", ""}}), ElementsAre(0, 1));
    EXPECT_THAT(
        captureErrorMessage([] { readScalarInputs("input_1", "input_0", {{"input_0.pb", ""}, {"input_1.pb", ""}}); }),
        HasSubstr("'input_1' is ambiguous"));
}

TEST(InputFileTest, MissingOrAmbiguousFileErrorNamesInput)
{
    EXPECT_THAT(captureErrorMessage([] { readScalarInputs("a", "b", {{"a.pb", ""}}); }),
                HasSubstr("no tensor for the input 'b'"));
    EXPECT_THAT(
        captureErrorMessage([] { readScalarInputs("a", "b", {{"a.pb", ""}, {"b.pb", ""}, {"input_1.pb", ""}}); }),
        AllOf(HasSubstr("'b' is ambiguous"), HasSubstr("b.pb"), HasSubstr("input_1.pb")));
    EXPECT_THAT(captureErrorMessage([] { readScalarInputs("a/b", "a:b", {{"a_b.pb", ""}}); }),
                HasSubstr("the input 'a/b'"));
}

TEST(InputFileTest, BindsDimensionsAndReportsBothConflictingValues)
{
    const auto graph = makeGraph("g (float[n,k] a, float[n] b, float[] c) => (y) { y = Abs(a) }");
    const auto root = writeWithNumpy("np.savez('good.npz', a=np.ones((3, 0)), b=np.ones(3), c=np.ones((4, 5)))\n"
                                     "np.savez('bad.npz', a=np.ones((3, 2)), b=np.ones(4), c=np.ones(1))");
    DimBindings dims{{"n", 9}};
    bindInputDims(*graph->model, root / "good.npz", {{"k", 0}}, dims);
    EXPECT_EQ(dims, (DimBindings{{"n", 3}, {"k", 0}, {"c.0", 4}, {"c.1", 5}}));

    EXPECT_THAT(captureErrorMessage([&] { bindInputDims(*graph->model, root / "good.npz", {{"n", 8}}, dims); }),
                AllOf(HasSubstr("'n' is 3"), HasSubstr("good.npz['a']"), HasSubstr("--dim n=8")));
    EXPECT_THAT(captureErrorMessage([&] { bindInputDims(*graph->model, root / "bad.npz", {}, dims); }),
                AllOf(HasSubstr("'n' is 3"), HasSubstr("['a']"), HasSubstr("but 4"), HasSubstr("['b']")));
}

TEST(InputFileTest, BindsDimensionsFromNpyHeaderUnlessDataIsTruncated)
{
    const auto graph = makeGraph("g (float[n,k] a) => (y) { y = Abs(a) }");
    const auto path = writeWithNumpy("np.save('a.npy', np.ones((3, 2), order='F'))") / "a.npy";
    DimBindings dims;
    bindInputDims(*graph->model, path, {}, dims);
    EXPECT_EQ(dims, (DimBindings{{"n", 3}, {"k", 2}}));

    std::filesystem::resize_file(path, std::filesystem::file_size(path) - 1);
    EXPECT_THAT(captureErrorMessage([&] { bindInputDims(*graph->model, path, {}, dims); }),
                AllOf(HasSubstr("a.npy"), HasSubstr("holds 47 bytes")));
}

TEST(InputConversionTest, RoundsOnlyBetweenFloats)
{
    using enum DataType;
    const auto float64Tensor = Tensor::fromVector<double>(Float64, {3}, {0.1, -HUGE_VAL, NAN});
    EXPECT_THAT(convertInput(float64Tensor, Float32).toDoubles(), ElementsAre(0.1F, -HUGE_VAL, testing::IsNan()));
    EXPECT_EQ(convertInput(float64Tensor, Float16).toDoubles()[0], 1638.0 / 16384);
    EXPECT_EQ(convertInput(float64Tensor, BFloat16).toDoubles()[0], 205.0 / 2048);
    EXPECT_THAT(convertInput(Tensor::fromVector<std::uint64_t>(UInt64, {1}, {INT64_MAX}), Int64).toIntegers(),
                ElementsAre(INT64_MAX));
    EXPECT_THAT(convertInput(Tensor::fromVector<double>(Float64, {2}, {0, 1}), Bool).toIntegers(), ElementsAre(0, 1));
}

TEST(InputConversionTest, RejectsUnrepresentableValues)
{
    using enum DataType;
    const auto getError = []<typename T>(DataType from, T value, DataType to) {
        return captureErrorMessage([&] { convertInput(Tensor::fromVector<T>(from, {2}, {0, value}), to); });
    };
    EXPECT_EQ(getError(Int64, std::int64_t{1} << 31, Int32), "element 1 is 2147483648, which does not fit int32");
    for (const std::string& error :
         {getError(Int32, -1, UInt8), getError(Int32, 2, Bool), getError(Int32, (1 << 24) + 1, Float32),
          getError(UInt64, UINT64_MAX, Int64), getError(Float64, 1e39, Float32), getError(Float32, 7e4F, Float16),
          getError(Float32, 1.5F, Int64), getError(Float32, NAN, Int64), getError(Float64, 0x1p63, Int64)})
        EXPECT_THAT(error, HasSubstr("does not fit"));
}

} // namespace
} // namespace placelens::test
