#include "app/service/provider_registry.h"
#include "tests/app/gui/window/window_test.h"
#include "tests/support/fake_provider.h"

#include <QApplication>

namespace placelens::test {

std::vector<std::function<std::unique_ptr<QObject>()>>& getWindowTestFactories()
{
    static std::vector<std::function<std::unique_ptr<QObject>()>> factories;
    return factories;
}

} // namespace placelens::test

// usage: gui_tests [CLASS [Qt Test's arguments]]
int main(int argc, char** argv)
{
    placelens::registerProvider(placelens::test::makeFakeProviderDescriptor());
    const auto application = placelens::test::makeOffscreenApplication(argc, argv);
    QStringList arguments = QApplication::arguments();
    const QString requestedClass = arguments.size() > 1 ? arguments.takeAt(1) : QString();
    int runCount = 0;
    int failureCount = 0;
    for (const auto& makeTest : placelens::test::getWindowTestFactories()) {
        const std::unique_ptr<QObject> test = makeTest();
        if (QString(test->metaObject()->className()).endsWith(requestedClass)) {
            failureCount += QTest::qExec(test.get(), arguments);
            ++runCount;
        }
    }
    return runCount > 0 && failureCount == 0 ? 0 : 1;
}
