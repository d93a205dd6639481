#include "app/gui/layout/diagram.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/model/model.h"
#include "core/profile/timing.h"
#include "tests/support/models.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

// Compares the GUI's graph layout with Graphviz's dot, and measures its scaling from 10,000 to 100,000 vertices.

namespace placelens::bench {
namespace {

using layout::Edge;
using layout::Segment;

template <typename Action>
Microseconds measureTime(const Action& action)
{
    const auto start = std::chrono::steady_clock::now();
    action();
    return std::chrono::steady_clock::now() - start;
}

struct Crossings
{
    std::size_t drawnCount = 0; // Crossings of drawn lines. An edge bundle counts as one line.
    std::size_t edgeCount = 0;  // Crossings of edges. A bundle counts once for each of its edges, as in dot.
};

Crossings countCrossings(const layout::Layout& layout)
{
    Crossings crossings;
    std::vector<std::size_t> edgeCountByPoint(layout.layerByPoint.size());
    const auto getEdgeCount = [&](const Segment& segment) {
        return layout.isVertex(segment.lowerPoint) ? 1 : edgeCountByPoint[segment.lowerPoint];
    };
    for (std::size_t gap = layout.segments.size(); gap-- > 0;) {
        for (const Segment& a : layout.segments[gap]) {
            edgeCountByPoint[a.upperPoint] += getEdgeCount(a);
            for (const Segment& b : layout.segments[gap]) {
                if (layout.x[a.upperPoint] < layout.x[b.upperPoint] &&
                    layout.x[a.lowerPoint] > layout.x[b.lowerPoint]) {
                    ++crossings.drawnCount;
                    crossings.edgeCount += getEdgeCount(a) * getEdgeCount(b);
                }
            }
        }
    }
    return crossings;
}

struct DotRun
{
    Microseconds time{};
    std::size_t crossingCount = 0; // As logged by dot before its slowest phase.
    bool isFinished = false;
};

DotRun runDot(const gui::Diagram& diagram)
{
    std::string text = fmt::format("digraph G {{ node [shape=box, fixedsize=true, label=\"\", width={}, height={}];\n",
                                   layout::kVertexWidth / 72, layout::kVertexHeight / 72);
    for (std::size_t box = 0; box < diagram.boxes.size(); ++box)
        text += fmt::format("{};\n", box);
    for (const Edge& edge : diagram.edges)
        text += fmt::format("{} -> {};\n", edge.from, edge.to);
    const auto inputPath = test::makeScratchPath(".dot");
    const auto logPath = test::makeScratchPath(".log");
    writeFileAtomically(inputPath, text + "}\n");

    const std::string command =
        fmt::format("timeout 20 dot -v -Tplain -o /dev/null '{}' 2>'{}'", inputPath.string(), logPath.string());
    int status = 0;
    // NOLINTNEXTLINE(bugprone-command-processor): `command` contains only paths that this program generated.
    const Microseconds time = measureTime([&] { status = std::system(command.c_str()); });
    constexpr std::string_view kCrossingCountPrefix = "mincross G: ";
    const std::string output = readFile(logPath);
    if (!output.contains(kCrossingCountPrefix))
        throw Error("Graphviz's dot must be on PATH. Output: {}", output);
    return {time, std::stoul(output.substr(output.rfind(kCrossingCountPrefix) + kCrossingCountPrefix.size())),
            status == 0};
}

void compareWithDot(const std::filesystem::path& model)
{
    DimBindings dims;
    const Model loadedModel(model);
    for (const std::string& name : loadedModel.getSymbolicDims())
        dims[name] = name.starts_with("seq") ? 128 : 1;
    const auto graph = test::loadGraph(model, dims);
    const gui::ModuleTree tree = gui::buildModuleTree(*graph);
    const gui::ExpansionState fullExpansion(tree.modules.size(), true);

    gui::Diagram diagram;
    std::vector<Microseconds> layoutTimes;
    const auto measureLayout = [&] {
        for (int round = 0; round < 5; ++round)
            layoutTimes.push_back(measureTime([&] { diagram = gui::buildDiagram(*graph, tree, fullExpansion); }));
    };
    measureLayout();
    const DotRun dotRun = runDot(diagram);
    measureLayout();
    const Microseconds median = summarizeSamples(layoutTimes).median;
    const Crossings crossings = countCrossings(diagram.layout);
    const std::string_view lowerBoundPrefix = dotRun.isFinished ? "" : "over ";
    fmt::println("| {} | {} | {} | {}{} | {} | {}{:.0f}× | {} | {} | {} | {} |", model.stem().string(),
                 diagram.boxes.size(), diagram.edges.size(), lowerBoundPrefix, formatTime(dotRun.time),
                 formatTime(median), lowerBoundPrefix, dotRun.time / median, dotRun.crossingCount, crossings.edgeCount,
                 crossings.drawnCount, diagram.layout.unroutedEdges.size());
}

/// Returns the edges of a chain of ten-vertex attention blocks that all consume vertex 0.
std::vector<Edge> makeSharedMaskEdges(layout::Point vertexCount)
{
    constexpr std::array<Edge, 13> kBlockEdges{
        {{0, 1}, {1, 2}, {1, 3}, {3, 4}, {2, 5}, {4, 5}, {5, 6}, {6, 7}, {7, 8}, {1, 8}, {8, 9}, {9, 10}, {0, 10}}};
    std::vector<Edge> edges;
    for (layout::Point firstVertex = 1; firstVertex + 10 < vertexCount; firstVertex += 10) {
        for (const Edge& edge : kBlockEdges)
            edges.push_back({firstVertex + edge.from, firstVertex + edge.to});
        edges.push_back({0, firstVertex + 6});
    }
    return edges;
}

void measureScaling()
{
    constexpr std::array<layout::Point, 2> kSizes{10'000, 100'000};
    std::array<std::vector<Microseconds>, 2> times;
    for (int round = 0; round < 9; ++round) {
        for (std::size_t i = 0; i < kSizes.size(); ++i) {
            const std::vector<Edge> edges = makeSharedMaskEdges(kSizes[i]);
            times[i].push_back(measureTime([&] { layout::computeLayout(kSizes[i], edges); }));
        }
    }
    const Microseconds smallGraphTime = summarizeSamples(times[0]).median;
    const Microseconds largeGraphTime = summarizeSamples(times[1]).median;
    fmt::println("\n| Layout of blocks that share a mask | 10,000 nodes | 100,000 nodes | Growth |\n|---|--:|--:|--:|");
    fmt::println("| Time | {} | {} | {:.1f}× |", formatTime(smallGraphTime), formatTime(largeGraphTime),
                 largeGraphTime / smallGraphTime);
}

} // namespace
} // namespace placelens::bench

int main(int argc, char** argv)
try {
    if (argc < 2)
        throw placelens::Error("usage: bench_layout MODELS_DIRECTORY");
    fmt::println(
        "| Layout, fully expanded | Nodes | Edges | dot | PlaceLens | Speed-up | dot's crossings | Edge crossings | "
        "Drawn crossings | Edges not drawn |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (const char* name : {"resnet50.onnx", "bert_base.onnx", "llama_135m.onnx"})
        placelens::bench::compareWithDot(std::filesystem::path(argv[1]) / name);
    placelens::bench::measureScaling();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
