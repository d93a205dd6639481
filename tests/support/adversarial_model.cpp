#include "tests/support/adversarial_model.h"

#include "core/base/files.h"
#include "tests/support/models.h"

#include <onnx/onnx_pb.h>

namespace placelens::test {

std::span<const std::string> getAdversarialNames()
{
    using namespace std::string_literals;
    static const std::vector<std::string> names = {
        R"(say "so", or \n 'not')",
        "<h1>a</h1>&amp;]]><img src='x'>",
        "(a+)*[b]{2}|^$.?",
        "=HYPERLINK(A1);@SUM(1)",
        "\x1b]0;title\x07\x1b[2J\r\n\t\x7f\xc2\x9b",
        "latin\xe9",
        "latin\xe8",
        "\xed\xa0\x80\xef\xbf\xbf\xee\xbe\x80", // A surrogate, U+FFFF, and a JSON byte escape (U+EF80).
        "*/ }\n#error injected\n/* %s {0} %1",
        "cut\0here"s,
        "层\u2028\U0001F600",
    };
    return names;
}

std::filesystem::path writeModelWithNames(std::span<const std::string> names, const std::string& dimName)
{
    auto path = writeModel("g (float[n,64] x) => (float[?,?] y) { y = MatMul(x, w) }", {{"w", {64, 64}}}, 17);
    onnx::ModelProto model;
    std::ignore = model.ParseFromString(readFile(path));
    onnx::GraphProto& graph = *model.mutable_graph();
    onnx::NodeProto node = graph.node(0);
    graph.clear_node();
    for (const std::string& name : names) {
        node.set_name(name);
        node.set_output(0, name);
        *graph.add_node() = node;
        node.set_input(0, name);
    }
    graph.mutable_output(0)->set_name(names.back());
    graph.mutable_input(0)->mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_dim_param(
        dimName);
    writeFileAtomically(path, model.SerializeAsString());
    return path;
}

} // namespace placelens::test
