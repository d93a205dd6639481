#pragma once

class QMenu;
class QWidget;

namespace placelens::gui {

class Session;

/// Adds the actions that time the current plan against another, interleaved in a worker.
void addComparisonActions(QMenu& menu, Session& session, QWidget& window);

} // namespace placelens::gui
