#include "app/gui/session/imports.h"
#include "app/gui/style/formatting.h"
#include "core/base/error.h"
#include "tests/app/gui/driver/window_driver.h"

#include <QApplication>
#include <QLabel>
#include <QTabWidget>
#include <QTextBrowser>

#include <iostream>

// Runs each GUI feature once on a model, and prints each step's name and time in seconds.

namespace placelens::bench {
namespace {

class WindowStepBenchmark
{
public:
    WindowStepBenchmark()
    {
        QObject::connect(&m_session, &gui::Session::messagePosted, [](const gui::StatusMessage& notice) {
            if (notice.severity == gui::StatusMessage::Severity::Error)
                qFatal("%s", qPrintable(notice.text));
        });
    }

    void runAllSteps(const QString& model, const QString& profile, const DimBindings& dims)
    {
        const Request z17Request{.target = "z17", .dims = dims, .run = {.repeatCount = 1}};
        timeStep("Open and place", [&] { m_session.open(model, z17Request); });
        const NodeId op = std::ranges::max(m_driver.getReport().ops, {}, [](const OpRow& row) {
                              return row.device != Device::Cpu && row.estimate ? row.estimate->time : Microseconds();
                          }).index;
        const auto& inspector = m_driver.findChild<QTextBrowser>("inspector");
        timeStep(
            "Explain an op", [&] { m_driver.clickRow(op); },
            [&] { return inspector.toPlainText().contains("If pinned"); });
        timeStep("First run", [&] { m_driver.pressKey(Qt::Key_F5); });
        timeStep("Place after a pin", [&] { m_driver.pressKey(Qt::Key_C); });
        timeStep("Run after a pin", [&] { m_driver.pressKey(Qt::Key_F5); });
        const auto& comparisonLabel = m_driver.findChild<QLabel>("comparisonSummary");
        timeStep("Compare", [&] { showTab("tables", "Runs"); }, [&] { return comparisonLabel.isVisible(); });
        showTab("tables", "Ops");
        showTab("plots", "Sweep");
        timeStep("Sweep ten sizes", [&] { m_driver.clickButton("startSweep"); });
        for (const char* format : {"json", "table", "csv", "trace"})
            timeExport(format);
        const QString config = timeExport("onnx-mlir");
        timeStep("Import a config", [&] { gui::importConfig(m_session, config); });

        m_driver.openFile(model, "cpu", dims);
        timeExport("onnxruntime");
        timeStep("Import a profile", [&] { gui::importProfile(m_session, profile); });
    }

private:
    void timeStep(
        std::string_view stepName, const std::function<void()>& action,
        const std::function<bool()>& isDone = [] { return true; })
    {

        const Microseconds total =
            std::ranges::fold_left(m_driver.runUntilIdle(action, isDone), Microseconds(), std::plus());

        fmt::println("{}\t{}", stepName, std::chrono::duration<double>(total).count());
    }

    QString timeExport(const std::string& format)
    {
        QString file = test::makeScratchFilePath("." + gui::toDisplayText(format));
        gui::Job job;
        const auto startExport = [&] {
            job = m_session.files().startExport(
                {format, gui::toPath(file)}, [](const ExportResult&) {}, m_session.makeErrorHandler());
        };
        timeStep("Export " + format, startExport, [&] { return !job.isPending(); });
        return file;
    }

    void showTab(const QString& name, const QString& title)
    {
        auto& tabs = m_driver.findChild<QTabWidget>(name);
        for (int tabIndex = 0; tabIndex < tabs.count(); ++tabIndex) {
            if (tabs.tabText(tabIndex) == title)
                tabs.setCurrentIndex(tabIndex);
        }
    }

    test::WindowDriver m_driver{{1920, 1080}};
    gui::Session& m_session = m_driver.getSession();
};

} // namespace
} // namespace placelens::bench

int main(int argc, char** argv)
try {
    using namespace placelens;
    if (argc < 3)
        throw Error("usage: time_window_steps MODEL PROFILE [NAME=N]...");
    const auto application = test::makeOffscreenApplication(argc, argv);
    DimBindings dims;
    for (const char* binding : std::span(argv, argc).subspan(3))
        dims.insert(parseDimBinding(binding));
    bench::WindowStepBenchmark benchmark;
    std::cout << "The start page is drawn.\n" << std::flush;
    benchmark.runAllSteps(argv[1], argv[2], dims);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
