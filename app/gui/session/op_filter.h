#pragma once

#include "app/gui/session/snapshot.h"

#include <QString>

namespace placelens::gui {

/// Returns the ops whose name, type, module, device, reason or kernel matches every term of `query`,
/// case-insensitively. The terms "pinned" and "#12" (an op index) are also supported.
std::vector<NodeId> findOps(const Snapshot& snapshot, const QString& query, bool includeFolded);

} // namespace placelens::gui
