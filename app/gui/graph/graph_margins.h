#pragma once

#include "app/gui/graph/graph_painter.h"

// Paints the margins of the graph view: the module gutter on the left, the minimap on the right, and the legend.

namespace placelens::gui {

int getModuleGutterWidth(const Diagram& diagram);
/// Paints one column per module depth, with a bar that spans the layers of each expanded module.
void paintModuleGutter(QPainter& painter, const GraphScene& scene, const Camera& camera, const QRect& area,
                       const QPalette& palette);
std::optional<ModuleId> findGutterModule(const Diagram& diagram, const Camera& camera, QPointF pixel);

/// Returns a camera that fits `layout` into `area`.
Camera makeMinimapCamera(const layout::Layout& layout, const QRect& area);
/// Overlays the selection and `visibleRect` (in layout coordinates) on an already painted minimap.
void paintMinimapMarks(QPainter& painter, const GraphScene& scene, const QRectF& visibleRect, const QRect& area,
                       const QPalette& palette);

void paintLegend(QPainter& painter, const GraphScene& scene, const QRect& area, const QPalette& palette);

} // namespace placelens::gui
