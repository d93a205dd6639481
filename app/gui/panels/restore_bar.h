#pragma once

#include "app/gui/session/pin_backup.h"

namespace placelens::gui {

/// Creates a bar that offers to restore the pins of an orphaned backup. `confirmUnsavedWork` runs first, so that the
/// user can save the open placement.
QWidget* makeRestoreBar(Session& session, PinBackup& backup,
                        const std::function<void(const std::function<void()>&)>& confirmUnsavedWork);

} // namespace placelens::gui
