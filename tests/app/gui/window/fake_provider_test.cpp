#include "app/gui/style/formatting.h"
#include "tests/app/gui/window/window_test.h"
#include "tests/support/fake_provider.h"

#include <QComboBox>

namespace placelens::test {
namespace {

/// Tests that the window shows a provider that it knows only through the registry.
class FakeProviderTest : public WindowTest
{
    Q_OBJECT

private Q_SLOTS:
    void showsDeviceOptionAndDetails()
    {
        const QString optionName = gui::toDisplayText(kNpuModeOption);
        driver->openFile(gui::toDisplayPath(writeFakeModel()), writeFakeTarget());
        QCOMPARE(driver->getCellText(driver->getNodeId("mul"), kDeviceColumn), "npu");
        QVERIFY(driver->findChild<QComboBox>(optionName).isVisible());

        driver->clickRow(driver->getNodeId("mul"));
        driver->waitUntilIdle();
        VERIFY_CONTAINS(driver->getText("inspector"), "Cost on npu");
        VERIFY_CONTAINS(driver->getText("inspector"), "NPU schedule");
        VERIFY_CONTAINS(driver->getText("inspector"), "slot 1 in fast mode");

        driver->selectComboItem(optionName, "eco");
        driver->waitUntilIdle();
        VERIFY_CONTAINS(driver->getText("inspector"), "slot 1 in eco mode");

        driver->selectComboItem("target", "z16");
        driver->waitUntilIdle();
        QCOMPARE(driver->getReport().targetName, "z16");
        QVERIFY(!driver->findChild<QComboBox>(optionName).isVisible());
    }
};

const bool kIsFakeProviderTestRegistered = registerWindowTest<FakeProviderTest>();

} // namespace
} // namespace placelens::test

#include "fake_provider_test.moc"
