#include "app/gui/panels/status_bar.h"

#include "app/gui/style/formatting.h"
#include "app/gui/style/widgets.h"

#include <QBoxLayout>
#include <QLabel>
#include <QProgressBar>
#include <QPushButton>

namespace placelens::gui {
namespace {

bool needsBanner(const StatusMessage& message)
{
    return message.severity == StatusMessage::Severity::Error || message.text.contains('\n');
}

} // namespace

StatusBar::StatusBar(Session& session)
    : m_session(session)
    , m_messageLabel(makeLabel())
    , m_selectMovedButton(
          makeButton(tr("Select moved ops"), "selectMoved", [this] { m_session.selection().setOps(m_movedOps); }))
    , m_stageLabel(makeLabel())
    , m_progressBar(new QProgressBar)
    , m_activityWidget(makeControlRow(
          {m_stageLabel, m_progressBar, makeButton(tr("Cancel"), "cancel", [this] { m_session.cancelJobs(); })}))
{
    m_messageLabel->setObjectName("statusMessage");
    m_messageLabel->setIndent(6);
    m_messageLabel->setMinimumWidth(1);
    m_progressBar->setFixedSize(160, 12);
    m_progressBar->setTextVisible(false);
    m_activityWidget->layout()->setContentsMargins({});
    m_activityWidget->setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Preferred);
    setSizeGripEnabled(false);
    addWidget(m_messageLabel);
    addWidget(m_selectMovedButton);
    addPermanentWidget(m_activityWidget);
    setFixedHeight(sizeHint().height()); // Prevents a relayout of all views when a button appears.
    m_selectMovedButton->hide();
    m_activityWidget->hide();

    m_progressDelayTimer.setSingleShot(true);
    m_progressDelayTimer.setInterval(150);
    connect(&m_progressDelayTimer, &QTimer::timeout, m_activityWidget, &QWidget::show);
    connect(&session, &Session::messagePosted, this, &StatusBar::showStatusMessage);
    connect(&session, &Session::fileChanged, this, [this] { showStatusMessage({}); });
    connect(&session, &Session::activityChanged, this, &StatusBar::updateActivityIndicator);
    connect(&session, &Session::progressChanged, this, [this](const QString& stage, double fraction) {
        m_stageLabel->setText(stage);
        m_progressBar->setValue(qRound(100 * fraction)); // A busy animation would compete with the run for CPU.
    });
}

void StatusBar::showStatusMessage(const StatusMessage& message)
{
    m_messageLabel->setText(needsBanner(message) ? QString() : message.text);
    m_messageLabel->setToolTip(makePlainToolTip(m_messageLabel->text())); // A long message is clipped.
    m_movedOps = message.ops;
    m_selectMovedButton->setVisible(!m_movedOps.empty());
}

void StatusBar::updateActivityIndicator()
{
    if (!m_session.isBusy()) {
        m_progressDelayTimer.stop();
        m_activityWidget->hide();
    } else if (!m_progressDelayTimer.isActive()) {
        m_progressDelayTimer.start();
    }
}

QWidget* makeBanner(Session& session)
{
    QLabel* label = makeLabel();
    label->setObjectName("bannerText");
    label->setWordWrap(true);
    label->setIndent(6);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    QPushButton* dismissButton =
        makeButton(QObject::tr("Dismiss"), "dismiss", [label] { label->parentWidget()->hide(); });
    dismissButton->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
    QWidget* banner = makeControlRow({label, dismissButton});
    banner->setAutoFillBackground(true);
    banner->hide();

    const auto colorRole = std::make_shared<ColorRole>(ColorRole::Error);
    const auto updateBackground = [=] {
        QPalette palette;
        palette.setColor(QPalette::Window, blendWithBackground(getColor(*colorRole, palette), 0.2, palette));
        banner->setPalette(palette);
    };
    installRefresher(dismissButton, updateBackground);
    QObject::connect(&session, &Session::fileChanged, banner, &QWidget::hide);
    QObject::connect(&session, &Session::messagePosted, banner, [=](const StatusMessage& message) {
        *colorRole = message.severity == StatusMessage::Severity::Error ? ColorRole::Error : ColorRole::Cpu;
        updateBackground();
        label->setText(formatMessageText(message.text));
        banner->setVisible(needsBanner(message));
    });
    return banner;
}

} // namespace placelens::gui
