#include "tests/app/gui/window/window_test.h"

#include <QAction>
#include <QMessageBox>

namespace placelens::test {
namespace {

class InterleavedTimingTest : public WindowTest
{
    Q_OBJECT

private Q_SLOTS:
    void timesPlanAgainstAnotherModel()
    {
        openBlockModel("z17");
        QVERIFY(!driver->findChild<QAction>("timeAgainstFile").isEnabled());

        openBlockModel("cpu");
        QVERIFY(!driver->findChild<QAction>("timeAgainstPreviousPlan").isEnabled());
        driver->clickMenuItem("timeAgainstFile");
        driver->acceptFileDialog(writeBlockModel(1));
        driver->waitUntilIdle();

        const QString text = driver->findChild<QMessageBox>("comparisonResult").text();
        VERIFY_CONTAINS(text, "95% interval");
        VERIFY_CONTAINS(text, "Measured in placelens");
        const QString ratio = text.section("This plan takes ", 1).section("×", 0, 0);
        QVERIFY2(ratio.toDouble() > 1, qPrintable(text)); // Six blocks against one.
    }
};

const bool kIsInterleavedTimingTestRegistered = registerWindowTest<InterleavedTimingTest>();

} // namespace
} // namespace placelens::test

#include "comparison_test.moc"
