#include "tests/app/gui/driver/window_driver.h"

#include "app/gui/graph/graph_panel.h"
#include "app/gui/style/formatting.h"
#include "app/gui/tables/row_view.h"
#include "core/base/error.h"
#include "tests/support/models.h"

#include <QAbstractButton>
#include <QApplication>
#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMenuBar>
#include <QTabBar>
#include <QTest>
#include <QTextBrowser>
#include <QTimer>

#include <fstream>
#include <iterator>

namespace placelens::test {

std::unique_ptr<QApplication> makeOffscreenApplication(int& argc, char** argv)
{
    qputenv("QT_QPA_PLATFORM", "offscreen");
    QCoreApplication::setOrganizationName("placelens");
    QCoreApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    return std::make_unique<QApplication>(argc, argv);
}

QString makeScratchFilePath(const QString& suffix)
{
    return gui::toDisplayPath(makeScratchPath(suffix.toStdString()));
}

std::vector<pid_t> listChildProcesses()
{
    std::vector<pid_t> children;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
        std::ifstream childrenFile(thread.path() / "children");
        children.insert(children.end(), std::istream_iterator<pid_t>(childrenFile), {});
    }
    return children;
}

WindowDriver::WindowDriver(QSize size)
{
    m_window.setWindowState(Qt::WindowNoState);
    m_window.resize(size);
    m_window.show();
    waitUntil([&] { return m_window.isActiveWindow(); });
}

void WindowDriver::waitUntil(const std::function<bool()>& predicate, std::source_location location)
{
    if (!QTest::qWaitFor(predicate, std::chrono::seconds(90)))
        throw Error("the wait at {}:{} timed out", location.file_name(), location.line());
}

void WindowDriver::waitUntilIdle()
{
    QCoreApplication::processEvents();
    waitUntil([&] { return !getSession().isBusy() && !m_window.graphPanel().isLayingOut(); });
    QCoreApplication::processEvents();
}

std::vector<Microseconds> WindowDriver::runUntilIdle(const std::function<void()>& action,
                                                     const std::function<bool()>& isDone)
{
    using Clock = std::chrono::steady_clock;
    std::vector<Microseconds> tickIntervals;
    Clock::time_point lastTickTime = Clock::now();
    const auto recordTick = [&] {
        tickIntervals.emplace_back(Clock::now() - lastTickTime);
        lastTickTime = Clock::now();
    };
    QTimer heartbeatTimer;
    heartbeatTimer.setTimerType(Qt::PreciseTimer);
    heartbeatTimer.callOnTimeout(recordTick);
    heartbeatTimer.start(1);
    action();
    while (getSession().isBusy() || m_window.graphPanel().isLayingOut() || !isDone())
        QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
    // A plot is rendered in one event loop iteration and displayed in the next.
    for (int iteration = 0; iteration < 3; ++iteration)
        QCoreApplication::processEvents();
    recordTick();
    return tickIntervals;
}

void WindowDriver::openFile(const QString& file, const std::string& target, const DimBindings& dims)
{
    getSession().open(file, {.target = target, .dims = dims, .run = {.repeatCount = 3}});
    waitUntilIdle();
    if (getSession().files().getCurrentFile() != file)
        throw Error("cannot open {}: {}", file.toStdString(), getText("bannerText").toStdString());
}

NodeId WindowDriver::getNodeId(std::string_view name)
{
    const auto it = std::ranges::find(getReport().ops, name, &OpRow::name);
    if (it == getReport().ops.end())
        throw Error("the report has no op named '{}'", name);
    return it->index;
}

QObject& WindowDriver::findObject(const QString& name, bool (*hasType)(QObject*))
{
    QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
    for (QObject* object : m_window.findChildren<QObject*>()) {
        if ((name.isEmpty() || object->objectName() == name) && hasType(object))
            return *object;
    }
    throw Error("the window has no object of the requested type named '{}'", name.toStdString());
}

gui::GraphView& WindowDriver::getGraphView()
{
    return m_window.graphPanel().view();
}

gui::RowView& WindowDriver::getTable(const QString& name)
{
    return findChild<gui::RowView>(name);
}

QString WindowDriver::getText(const QString& name)
{
    auto& widget = findChild<QFrame>(name);
    if (!widget.isVisible())
        return {};
    const auto* browser = qobject_cast<QTextBrowser*>(&widget);
    return browser ? browser->toPlainText() : widget.property("text").toString();
}

QString WindowDriver::getCellText(std::size_t row, int column, const QString& tableName)
{
    return dynamic_cast<gui::RowModel&>(*getTable(tableName).model()).findIndex(row, column).data().toString();
}

void WindowDriver::pressKey(const QKeySequence& key)
{
    if (!QApplication::activeModalWidget() && !QApplication::activePopupWidget()) {
        m_window.activateWindow(); // Without a window manager, closing a dialog does not reactivate m_window.
        waitUntil([&] { return m_window.isActiveWindow(); });
    }
    QTest::keySequence(QApplication::focusWidget() ? QApplication::focusWidget() : &m_window, key);
}

void WindowDriver::clickButton(const QString& buttonName)
{
    auto& buttonWidget = findChild<QAbstractButton>(buttonName);
    if (!buttonWidget.isVisible() || !buttonWidget.isEnabled())
        throw Error("the button '{}' is hidden or disabled", buttonName.toStdString());
    QTest::mouseClick(&buttonWidget, Qt::LeftButton, {}, QPoint(10, buttonWidget.height() / 2));
}

void WindowDriver::clickMenuItem(const QString& actionName)
{
    auto& item = findChild<QAction>(actionName);
    auto& menu = dynamic_cast<QMenu&>(*item.parent());
    if (!item.isEnabled())
        throw Error("the menu item '{}' is disabled", actionName.toStdString());
    QTest::mouseClick(m_window.menuBar(), Qt::LeftButton, {},
                      m_window.menuBar()->actionGeometry(menu.menuAction()).center());
    QTest::mouseClick(&menu, Qt::LeftButton, {}, menu.actionGeometry(&item).center());
}

void WindowDriver::clickTab(const QString& tabWidgetName, const QString& title)
{
    QTabBar* tabBar = findChild<QTabWidget>(tabWidgetName).tabBar();
    for (int tabIndex = 0; tabIndex < tabBar->count(); ++tabIndex) {
        if (tabBar->tabText(tabIndex) == title)
            QTest::mouseClick(tabBar, Qt::LeftButton, {}, tabBar->tabRect(tabIndex).center());
    }
    if (tabBar->tabText(tabBar->currentIndex()) != title)
        throw Error("the tab '{}' cannot be clicked", title.toStdString());
    waitUntilIdle();
}

void WindowDriver::clickRow(std::size_t row, Qt::KeyboardModifiers modifiers, const QString& tableName)
{
    gui::RowView& view = getTable(tableName);
    const QModelIndex index = dynamic_cast<gui::RowModel&>(*view.model()).findIndex(row);
    view.scrollTo(index);
    view.setFocus();
    QTest::mouseClick(view.viewport(), Qt::LeftButton, modifiers, view.visualRect(index).center());
}

void WindowDriver::clickLink(const QString& browserName, const QString& text)
{
    auto& browser = findChild<QTextBrowser>(browserName);
    QTextCursor cursor = browser.document()->find(text);
    if (cursor.isNull())
        throw Error("the text browser '{}' does not contain '{}'", browserName.toStdString(), text.toStdString());
    cursor.setPosition(cursor.selectionStart() + 1);
    browser.setTextCursor(cursor);
    QTest::mouseClick(browser.viewport(), Qt::LeftButton, {}, browser.cursorRect(cursor).center());
}

void WindowDriver::selectComboItem(const QString& comboBoxName, const QString& text)
{
    auto& comboBox = findChild<QComboBox>(comboBoxName);
    const int index = comboBox.findText(text, Qt::MatchStartsWith);
    if (index < 0)
        throw Error("the combo box '{}' has no item that starts with '{}'", comboBoxName.toStdString(),
                    text.toStdString());
    QTest::keyClick(&comboBox, Qt::Key_Space);
    QTest::keyClick(comboBox.view(), Qt::Key_Home);
    for (int step = 0; step < index; ++step)
        QTest::keyClick(comboBox.view(), Qt::Key_Down);
    QTest::keyClick(comboBox.view(), Qt::Key_Return);
}

void WindowDriver::typeText(const QString& fieldName, const QString& text)
{
    auto& widget = findChild<QWidget>(fieldName);
    widget.activateWindow();
    widget.setFocus();
    waitUntil([&] { return widget.hasFocus(); });
    QTest::keySequence(&widget, QKeySequence::SelectAll);
    QTest::keyClick(&widget, Qt::Key_Delete);
    QTest::keyClicks(&widget, text);
}

void WindowDriver::acceptFileDialog(const QString& file)
{
    waitUntil([] { return qobject_cast<QFileDialog*>(QApplication::activeModalWidget()) != nullptr; });
    auto& fileNameEdit = findChild<QLineEdit>("fileNameEdit");
    fileNameEdit.setCompleter(nullptr);
    typeText("fileNameEdit", file);
    QTest::keyClick(&fileNameEdit, Qt::Key_Return);
    waitUntilIdle();
}

} // namespace placelens::test
