#pragma once

#include <QStringList>
#include <QWidget>

#include <functional>

class QComboBox;
class QVBoxLayout;

namespace placelens::gui {

/// The page displayed while no model is open.
class StartPage : public QWidget
{
public:
    StartPage(QAction* openAction, QWidget* machineButton, std::function<void(const QString& file)> openFile);

    void setRecentFiles(const QStringList& files);
    std::string target() const;

private:
    QWidget* makeEntry(const QString& title, const QString& detail, const QString& file);

    std::function<void(const QString&)> m_openFile;
    QComboBox* m_targetComboBox;
    QVBoxLayout* m_recentFilesLayout;
};

/// Adds the built-in targets to `comboBox`. Each item's data is the target name.
void addTargets(QComboBox& comboBox);

} // namespace placelens::gui
