#include "app/gui/panels/restore_bar.h"

#include "app/gui/panels/machine_dialog.h"
#include "app/gui/style/formatting.h"
#include "app/gui/style/widgets.h"

#include <QLabel>
#include <QPushButton>

namespace placelens::gui {

QWidget* makeRestoreBar(Session& session, PinBackup& backup,
                        const std::function<void(const std::function<void()>&)>& confirmUnsavedWork)
{
    QLabel* label = makeLabel();
    label->setObjectName("restoreText");
    label->setIndent(6);
    label->setMinimumWidth(1);
    const auto refreshBar = [&backup, label] {
        if (const Request* request = backup.orphanedRequest())
            label->setText(QObject::tr("PlaceLens exited before it could save %1 on %2.")
                               .arg(formatCountText(request->pins.size(), "pin"), toDisplayText(request->model)));
        label->parentWidget()->setVisible(backup.orphanedRequest() != nullptr);
    };
    const auto selectMachineAndRestore = [=, &session, &backup] {
        const auto restoreOn = [=, &backup](const MachineSelection& selection) {
            backup.restore(selection, refreshBar);
        };
        if (const MachineSelection saved = backup.getOrphanedMachine();
            saved.host.empty() && !saved.runtime.isUntrusted)
            restoreOn(saved);
        else
            confirmSavedMachine(session, label->window(), saved, restoreOn);
    };
    const auto restoreBackup = [=] { confirmUnsavedWork(selectMachineAndRestore); };
    const auto discardBackup = [=, &backup] {
        backup.discard();
        refreshBar();
    };
    QWidget* bar = makeControlRow({label, makeButton(QObject::tr("Restore"), "restorePins", restoreBackup),
                                   makeButton(QObject::tr("Discard"), "discardPins", discardBackup), nullptr});
    bar->hide();
    QMetaObject::invokeMethod(bar, refreshBar, Qt::QueuedConnection); // Without a parent, `bar` would be a window.
    return bar;
}

} // namespace placelens::gui
