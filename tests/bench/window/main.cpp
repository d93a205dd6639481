#include "app/gui/graph/graph_panel.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "tests/app/gui/driver/block_model.h"
#include "tests/app/gui/driver/window_driver.h"

#include <QApplication>

#include <QWheelEvent>

#include <fmt/format.h>

#include <iostream>

// Measures GUI latency at 1920×1080 with software rendering.

namespace placelens::bench {
namespace {

using Clock = std::chrono::steady_clock;
using test::WindowDriver;

void printRow(std::string_view label, std::string_view model, const std::vector<Microseconds>& times)
{
    fmt::println("| {} | {} | {} | {} | {} |", label, model, times.size(), formatTime(summarizeSamples(times).median),
                 formatTime(std::ranges::max(times)));
}

void measurePins(WindowDriver& driver, std::string_view model, int pinCount)
{
    std::vector<Microseconds> times;
    for (const OpRow& op : std::vector(driver.getReport().ops)) {
        if (op.opType != "MatMul" || op.device == Device::Cpu || std::ssize(times) == pinCount)
            continue;
        driver.clickRow(op.index);
        WindowDriver::waitUntil([&] { return driver.getText("inspector").contains("If pinned"); });
        const Clock::time_point start = Clock::now();
        driver.runUntilIdle([&] { driver.pressKey(Qt::Key_C); });
        times.emplace_back(Clock::now() - start);
        if (!driver.getReport().ops[op.index].pinned)
            throw Error("the pin on {} was not applied", op.name);
    }
    printRow("From a pin to the repainted window", model, times);
}

/// Measures frame times while zooming fully out and back in, and panning at each step.
void measureFrames(WindowDriver& driver, std::string_view model)
{
    gui::GraphView& view = driver.getGraphView();
    std::vector<Microseconds> frameTimes;
    const auto sendWheelEvent = [&](int angle, Qt::KeyboardModifiers modifiers) {
        const QPointF center = view.rect().center();
        QWheelEvent event(center, center, {}, {0, angle}, Qt::NoButton, modifiers, Qt::NoScrollPhase, false);
        const Clock::time_point start = Clock::now();
        QCoreApplication::sendEvent(&view, &event);
        view.repaint();
        frameTimes.emplace_back(Clock::now() - start);
    };
    for (int step = 0; step < 90; ++step) {
        sendWheelEvent(step < 45 ? -120 : 120, Qt::ControlModifier);
        sendWheelEvent(-240, {});
    }
    printRow(fmt::format("A frame of pan or zoom, {}×{}", view.width(), view.height()), model, frameTimes);
}

void measureModel(const QString& file, std::string_view model, const DimBindings& dims, int pinCount)
{
    WindowDriver driver({1920, 1080});
    const auto printStalls = [&](std::string_view phase, const std::function<void()>& action) {
        printRow(fmt::format("A stall of the UI thread, during {}", phase), model, driver.runUntilIdle(action));
    };
    printStalls("the load",
                [&] { driver.getSession().open(file, {.target = "z17", .dims = dims, .run = {.repeatCount = 1}}); });
    if (!driver.getSession().snapshot())
        throw Error("{}", driver.getText("bannerText").toStdString());
    printStalls("the full expansion", [&] { driver.clickButton("expandAll"); });
    driver.clickTab("plots", "Timeline");
    measurePins(driver, model, pinCount);
    printStalls("a run", [&] { driver.pressKey(Qt::Key_F5); });
    if (driver.getReport().timeKind == TimeKind::None)
        throw Error("{}", driver.getText("bannerText").toStdString());

    for (const char* dock : {"summaryDock", "tableDock", "plotDock", "inspectorDock"})
        driver.findChild<QWidget>(dock).hide();
    driver.waitUntilIdle();
    measureFrames(driver, model);
}

} // namespace
} // namespace placelens::bench

int main(int argc, char** argv)
try {
    using namespace placelens;
    if (argc < 2)
        throw Error("usage: bench_window MODELS_DIRECTORY");
    const auto application = test::makeOffscreenApplication(argc, argv);
    fmt::println("| The window, on z17 | Model | Times | Median | Longest |\n|---|---|--:|--:|--:|");
    bench::measureModel(QString(argv[1]) + "/llama_135m.onnx", "llama_135m", {{"batch", 1}, {"seq", 128}}, 15);
    bench::measureModel(test::writeBlockModel(100'000 / test::kOpsPerBlock), "100,000 nodes", {{"seq", 16}}, 3);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
