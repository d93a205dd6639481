#pragma once

#include <QObject>
#include <QString>

#include <functional>
#include <initializer_list>

class QLabel;
class QPushButton;
class QVBoxLayout;
class QWidget;

// Widget helpers shared by several panels.

namespace placelens::gui {

/// Refreshes a widget immediately if it is visible, and otherwise on its next show event. Also handles palette changes.
class Refresher : public QObject
{
public:
    Refresher(QWidget* widget, std::function<void()> refreshCallback);

    template <typename Sender, typename Signal>
    Refresher& refreshOn(const Sender* sender, Signal signal)
    {
        connect(sender, signal, this, &Refresher::requestRefresh);
        return *this;
    }

    void requestRefresh();

    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    QWidget* m_widget;
    std::function<void()> m_refreshCallback;
    bool m_isStale = true;
};

/// Creates a Refresher owned by `widget`.
Refresher& installRefresher(QWidget* widget, std::function<void()> refreshCallback);

/// Creates a label that always renders `text` as plain text.
QLabel* makeLabel(const QString& text = {});
QPushButton* makeButton(const QString& text, const QString& objectName, std::function<void()> onClicked);

/// Creates a horizontal row of `controls`. A null entry adds a stretch.
QWidget* makeControlRow(std::initializer_list<QWidget*> controls);
/// Lays out `widgets` vertically in `panel` without margins. The last widget gets the remaining height.
QVBoxLayout* stackWidgets(QWidget* panel, std::initializer_list<QWidget*> widgets);

using FileSelectedCallback = std::function<void(const QString& file)>;
void showOpenFileDialog(QWidget* parent, const QString& title, const QString& filters,
                        const FileSelectedCallback& onSelected);
void showOpenFilesDialog(QWidget* parent, const QString& title, const QString& filters,
                         const std::function<void(const QStringList& files)>& onSelected);
void showSaveFileDialog(QWidget* parent, const QString& title, const QString& filters, const QString& defaultPath,
                        const FileSelectedCallback& onSelected);
void showDirectoryDialog(QWidget* parent, const QString& title, const FileSelectedCallback& onSelected);

} // namespace placelens::gui
