#pragma once

#include "app/gui/session/session.h"

class QWidget;

// The dialog for the host, the runtime and its providers. It connects and loads only when the user presses Detect or
// OK. These functions are non-blocking, and the dialog deletes itself on close.

namespace placelens::gui {

/// Opens the dialog to change the machine of `session`. It stays open until the change succeeds.
void showMachineDialog(Session& session, QWidget* parent);

/// Opens the dialog for `savedSelection`, which a file supplied, and passes the user's selection to `onAccepted`.
void confirmSavedMachine(Session& session, QWidget* parent, const MachineSelection& savedSelection,
                         const std::function<void(const MachineSelection&)>& onAccepted);

} // namespace placelens::gui
