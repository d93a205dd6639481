#pragma once

#include "app/gui/window/main_window.h"

#include <sys/types.h>

#include <source_location>

class QApplication;

namespace placelens::gui {
class GraphView;
class RowView;
} // namespace placelens::gui

namespace placelens::test {

/// Creates a QApplication on the offscreen platform. Its settings are stored in the scratch directory.
std::unique_ptr<QApplication> makeOffscreenApplication(int& argc, char** argv);

QString makeScratchFilePath(const QString& suffix);

/// Includes the processes that background threads started.
std::vector<pid_t> listChildProcesses();

/// Drives a MainWindow with mouse and key events. Throws Error if a lookup fails or a wait times out.
class WindowDriver
{
public:
    explicit WindowDriver(QSize size = {1366, 768});

    gui::MainWindow& getWindow() { return m_window; }
    gui::Session& getSession() { return m_window.session(); }
    const Report& getReport() { return *getSession().snapshot()->report; }
    NodeId getNodeId(std::string_view name);

    /// Opens `file` as if it were passed on the command line.
    void openFile(const QString& file, const std::string& target, const DimBindings& dims = {});
    /// Waits until no placement, run or graph layout job is pending.
    void waitUntilIdle();
    /// Calls `action`, then processes events without sleeping until the window is idle and `isDone` returns true.
    /// Returns the intervals between the ticks of a 1 ms timer.
    std::vector<Microseconds>
    runUntilIdle(const std::function<void()>& action, const std::function<bool()>& isDone = [] { return true; });

    static void waitUntil(const std::function<bool()>& predicate,
                          std::source_location location = std::source_location::current());

    template <typename Widget>
    Widget& findChild(const QString& name = {})
    {
        return dynamic_cast<Widget&>(
            findObject(name, [](QObject* object) { return dynamic_cast<Widget*>(object) != nullptr; }));
    }

    gui::GraphView& getGraphView();
    gui::RowView& getTable(const QString& name = "opTable");
    /// Returns the text of the QLabel or QTextBrowser `name`, or an empty string if the widget is hidden.
    QString getText(const QString& name);
    QString getCellText(std::size_t row, int column, const QString& tableName = "opTable");

    /// Sends `key` to the focused widget.
    void pressKey(const QKeySequence& key);
    void clickButton(const QString& buttonName);
    void clickMenuItem(const QString& actionName);
    void clickTab(const QString& tabWidgetName, const QString& title);
    void clickRow(std::size_t row, Qt::KeyboardModifiers modifiers = {}, const QString& tableName = "opTable");
    void clickLink(const QString& browserName, const QString& text);
    void selectComboItem(const QString& comboBoxName, const QString& text);
    /// Replaces the content of the input widget `fieldName` with `text`.
    void typeText(const QString& fieldName, const QString& text);
    void acceptFileDialog(const QString& file);

private:
    QObject& findObject(const QString& name, bool (*hasType)(QObject*));

    gui::MainWindow m_window;
};

} // namespace placelens::test
