#pragma once

#include "app/gui/session/session.h"

#include <QStatusBar>
#include <QTimer>

class QLabel;
class QProgressBar;
class QPushButton;

namespace placelens::gui {

/// Shows the latest status message and the progress of the current job.
class StatusBar : public QStatusBar
{
public:
    explicit StatusBar(Session& session);

private:
    void showStatusMessage(const StatusMessage& message);
    void updateActivityIndicator();

    Session& m_session;
    QLabel* m_messageLabel;
    QPushButton* m_selectMovedButton;
    std::vector<NodeId> m_movedOps;
    QLabel* m_stageLabel;
    QProgressBar* m_progressBar;
    QWidget* m_activityWidget;
    QTimer m_progressDelayTimer; // Delays the progress bar, to avoid flicker for short jobs.
};

/// Creates a banner above the views for errors and multi-line messages. The banner stays until the next message.
QWidget* makeBanner(Session& session);

} // namespace placelens::gui
