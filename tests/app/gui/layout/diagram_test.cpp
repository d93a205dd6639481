#include "app/gui/layout/diagram.h"

#include "tests/support/models.h"

#include <gmock/gmock.h>

namespace placelens::gui {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

std::shared_ptr<const Graph> makeTwoBlockGraph()
{
    return test::makeGraph(R"(g (float[4] x) => (float[4] y) {
        ["/net/layer.0/fc1/Relu"] a = Relu(x)
        ["/net/layer.0/fc2/Relu"] b = Relu(a)
        ["/net/layer.0/Constant"] two = Constant<value_float = 2.0>()
        ["/net/layer.0/Mul"] c = Mul(b, two)
        ["/net/layer.0/Mul_1"] d = Mul(c, c)
        ["/net/layer.1/fc1/Relu"] e = Relu(d)
        ["/net/layer.1/fc2/Relu"] f = Relu(e)
        ["/net/layer.1/Mul"] g = Mul(f, two)
        ["/net/layer.1/Mul_1"] y = Mul(g, g)
    })");
}

std::vector<std::string> describeEdges(const Graph& graph, const ModuleTree& tree, const Diagram& diagram)
{
    const auto getBoxName = [&](BoxId box) {
        const auto [kind, id] = diagram.boxes[box];
        if (kind == Diagram::Box::Kind::Module)
            return tree.modules[id].name;
        return kind == Diagram::Box::Kind::Op ? graph.values[graph.nodes[id].getOutput(0)].name
                                              : '[' + graph.values[id].name + ']';
    };
    std::vector<std::string> edges;
    edges.reserve(diagram.edges.size());
    for (const auto [from, to] : diagram.edges)
        edges.push_back(getBoxName(from) + '>' + getBoxName(to));
    return edges;
}

TEST(ModuleTreeTest, KeepsOnlyScopesWithMultipleChildren)
{
    const ModuleTree tree = buildModuleTree(*makeTwoBlockGraph());
    ASSERT_EQ(tree.modules.size(), 4U);
    EXPECT_EQ(tree.modules[1].name, "net");
    EXPECT_EQ(tree.modules[2].name, "layer.0");
    EXPECT_EQ(tree.modules[3].path, "net/layer.1");
    EXPECT_THAT(tree.collectOps(2), UnorderedElementsAre(0, 1, 3, 4));
    EXPECT_EQ(tree.collectOps(kRootModule).size(), 8U);
}

TEST(ModuleTreeTest, FindsOnlyCorrespondingOpInEveryBlock)
{
    const auto graph = makeTwoBlockGraph();
    EXPECT_THAT(findCorrespondingOps(*graph, std::array{NodeId{1}}), ElementsAre(1, 6));
    EXPECT_THAT(findCorrespondingOps(*graph, std::array{NodeId{8}}), ElementsAre(4, 8));
}

TEST(DiagramTest, HidesFoldedOpsAndOpsInCollapsedModules)
{
    const auto graph = makeTwoBlockGraph();
    const ModuleTree tree = buildModuleTree(*graph);
    const Diagram diagram = buildDiagram(*graph, tree, {true, true, true, false});
    EXPECT_THAT(describeEdges(*graph, tree, diagram),
                UnorderedElementsAre("[x]>a", "a>b", "b>c", "c>d", "d>layer.1", "layer.1>[y]"));
    EXPECT_EQ(diagram.boxByNode[2], kNoBox);
    EXPECT_EQ(diagram.boxByNode[5], diagram.boxByNode[8]);

    ASSERT_EQ(diagram.bands.size(), 2U);
    ASSERT_EQ(diagram.bands[1].size(), 1U);
    EXPECT_EQ(diagram.bands[1][0].firstLayer, 1U);
    EXPECT_EQ(diagram.bands[1][0].endLayer, 5U);
}

TEST(DiagramTest, DrawsCycleCreatedByCollapsedModule)
{
    const auto graph = test::makeGraph(R"(g (float[4] x) => (float[4] y) {
        ["/shared/Relu"] a = Relu(x)
        ["/Neg"] b = Neg(a)
        ["/shared/Relu_1"] y = Relu(b)
    })");
    const ModuleTree tree = buildModuleTree(*graph);
    const Diagram diagram = buildDiagram(*graph, tree, {true, false});
    EXPECT_THAT(describeEdges(*graph, tree, diagram),
                UnorderedElementsAre("[x]>shared", "shared>b", "b>shared", "shared>[y]"));
    EXPECT_EQ(std::ranges::count(diagram.layout.segments.getItems(), true, &layout::Segment::isReversed), 1);
}

} // namespace
} // namespace placelens::gui
