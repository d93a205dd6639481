#include "tests/app/gui/driver/window_driver.h"

#include <QApplication>
#include <QTest>

#include <iostream>

// Captures the README's screenshot: the encoder sample on z17, with one op pinned to the CPU.

int main(int argc, char** argv)
try {
    const auto application = placelens::test::makeOffscreenApplication(argc, argv);
    placelens::test::WindowDriver driver({1600, 900});
    driver.openFile("sample:encoder", "z17", {{"batch", 1}, {"seq", 128}});
    driver.clickTab("plots", "Timeline");
    driver.clickRow(driver.getNodeId("/layer.1/attention/Softmax"));
    driver.pressKey(Qt::Key_C);
    driver.waitUntilIdle();
    driver.pressKey(Qt::Key_F5);
    driver.waitUntilIdle();
    QTest::qWait(200); // Waits for the inspector's what-if estimate.
    return driver.getWindow().grab().save(QApplication::arguments().value(1)) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
