#pragma once

#include "app/gui/session/snapshot.h"

#include <QString>

namespace placelens::gui {

/// An info or error message for the status bar or the banner.
struct StatusMessage
{
    enum class Severity : std::uint8_t { Info, Error };

    Severity severity = Severity::Info;
    QString text;
    std::vector<NodeId> ops; // Ops that the message refers to, which the user can select.
};

/// Summarizes an edit: `description`, the number of moved ops, the new estimate, then `details`.
StatusMessage describeReplan(const QString& description, const QString& details, const Snapshot& previousSnapshot,
                             const Snapshot& currentSnapshot);

} // namespace placelens::gui
