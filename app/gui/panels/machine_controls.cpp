#include "app/gui/panels/machine_controls.h"

#include "app/gui/panels/machine_dialog.h"
#include "app/gui/style/formatting.h"
#include "app/gui/style/widgets.h"

#include <QApplication>
#include <QLabel>
#include <QMessageBox>
#include <QPushButton>

namespace placelens::gui {

QWidget* makeMachineButton(Session& session, const QString& objectName)
{
    auto* button = new QPushButton;
    button->setObjectName(objectName);
    const auto updateText = [&session, button] {
        const Request& request = session.request();
        // The settings bar hides the options of PlaceLens's own backends for an external runtime, which frees space.
        const int maxTextWidth = request.runtime.isExternal() ? 300 : 90;
        const QString label = getMachineLabel({request.host, request.runtime});
        const QString text = button->fontMetrics().elidedText(label, Qt::ElideMiddle, maxTextWidth);
        button->setText(escapeMnemonics(text));
        button->setFixedWidth(button->fontMetrics().horizontalAdvance(text) + 20);
        button->setToolTip(
            makePlainToolTip(label + QObject::tr("\nChoose the machine, the runtime and its providers.")));
    };
    updateText();
    QObject::connect(&session, &Session::requestChanged, button, updateText);
    QObject::connect(button, &QPushButton::clicked, button,
                     [&session, button] { showMachineDialog(session, button->window()); });
    return button;
}

QWidget* makeMachineNoticeBar(Session& session)
{
    QLabel* label = makeLabel();
    label->setObjectName("machineNotice");
    label->setIndent(6);
    label->setMinimumWidth(1);
    QWidget* bar = makeControlRow({label,
                                   makeButton(QObject::tr("Review and select…"), "reviewMachine",
                                              [&session, label] { showMachineDialog(session, label->window()); }),
                                   nullptr});
    bar->hide();
    QObject::connect(&session, &Session::changed, bar, [&session, label, bar] {
        const bool isVisible = session.isShowingSavedReport() && needsMachineSelection(*session.snapshot()->report);
        bar->setVisible(isVisible);
        if (isVisible && session.request().runtime.isUntrusted)
            label->setText(QObject::tr("This placement is shown as saved. To pin or run, select its runtime, which "
                                       "PlaceLens has not loaded."));
        else if (isVisible)
            label->setText(QObject::tr("This placement was made on %1, and is shown as saved. A pin or a run would use "
                                       "this machine.")
                               .arg(toDisplayText(getRecordedHost(*session.snapshot()->report))));
    });
    return bar;
}

void connectInstallPrompt(RemoteInstaller& installer, QWidget* window)
{
    const auto showPrompt = [window](const QString& host, const QString& cause,
                                     const std::function<void(bool)>& sendAnswer) {
        QWidget* modalWidget = QApplication::activeModalWidget();
        auto* messageBox =
            new QMessageBox(QMessageBox::Question, QObject::tr("Copy PlaceLens"),
                            QObject::tr("%1\n\nCopy this PlaceLens to your cache directory on %2, and continue?")
                                .arg(formatMessageText(stripCliHints(cause)), host),
                            QMessageBox::Yes | QMessageBox::No, modalWidget ? modalWidget : window);
        messageBox->setTextFormat(Qt::PlainText);
        messageBox->setAttribute(Qt::WA_DeleteOnClose);
        QObject::connect(
            messageBox, &QMessageBox::finished, messageBox,
            [sendAnswer](int button) { sendAnswer(button == QMessageBox::Yes); }, Qt::SingleShotConnection);
        messageBox->open();
    };
    QObject::connect(&installer, &RemoteInstaller::installOffered, window, showPrompt);
}

} // namespace placelens::gui
