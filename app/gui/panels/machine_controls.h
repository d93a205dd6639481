#pragma once

#include "app/gui/session/session.h"

class QWidget;

namespace placelens::gui {

/// Creates a button that shows the host, the runtime and the providers of `session`, and opens the machine dialog.
QWidget* makeMachineButton(Session& session, const QString& objectName);

/// Creates a bar that offers the machine dialog while the open file needs a host or a runtime that is not selected.
QWidget* makeMachineNoticeBar(Session& session);

/// Answers each offer of `installer` with a message box over `window`.
void connectInstallPrompt(RemoteInstaller& installer, QWidget* window);

} // namespace placelens::gui
