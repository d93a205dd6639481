#pragma once

#include "app/service/placement_file.h"
#include "backends/ibm_z/nnpa_device.h"
#include "backends/runtime/gpu_device.h"
#include "tests/app/gui/driver/block_model.h"
#include "tests/app/gui/driver/window_driver.h"

#include <QSettings>
#include <QTest>

namespace placelens::test {

// Column indices of the op table.
inline constexpr int kDeviceColumn = 2;
inline constexpr int kEstimateColumn = 3;
inline constexpr int kTimeColumn = 4;
inline constexpr int kErrorColumn = 5;

/// Fixture that creates a new window with empty settings for each test. Each subclass calls registerWindowTest.
class WindowTest : public QObject
{
    Q_OBJECT

protected:
    /// Opens six blocks of ten ops with seq = 128, at which the MatMuls are cheaper on the NNPA than on the CPU.
    void openBlockModel(const std::string& target)
    {
        static const QString model = writeBlockModel(6);
        driver->openFile(model, target, {{"seq", 128}});
    }

    void pressKeyAndWait(const QKeySequence& key)
    {
        driver->pressKey(key);
        driver->waitUntilIdle();
    }

    const std::vector<NodeId>& getSelectedOps() { return driver->getSession().selection().ops(); }
    const OpRow& getOpRow(std::string_view name) { return driver->getReport().ops[driver->getNodeId(name)]; }

    std::unique_ptr<WindowDriver> driver;

private Q_SLOTS:
    void init()
    {
        QSettings().clear();
        driver = std::make_unique<WindowDriver>();
    }

    void cleanup() { driver.reset(); }
};

std::vector<std::function<std::unique_ptr<QObject>()>>& getWindowTestFactories();

template <typename Test>
bool registerWindowTest()
{
    getWindowTestFactories().emplace_back(std::make_unique<Test>);
    return true;
}

} // namespace placelens::test

/// Verifies that `text` contains `substring`, and prints `text` on failure.
#define VERIFY_CONTAINS(text, substring) QVERIFY2(QString(text).contains(substring), qPrintable(text))
