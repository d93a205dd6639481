#pragma once

#include "app/gui/graph/graph_scene.h"

#include <QTransform>

class QPainter;

namespace placelens::gui {

/// Maps layout coordinates to pixels. At low zoom, zoomX exceeds zoomY so that a deep graph keeps a visible width.
struct Camera
{
    QPointF offset; // Pixel coordinates of the layout origin.
    double zoomX = 1;
    double zoomY = 1;

    QTransform getTransform() const { return {zoomX, 0, 0, zoomY, offset.x(), offset.y()}; }
    QPointF toLayout(QPointF pixel) const
    {
        return {(pixel.x() - offset.x()) / zoomX, (pixel.y() - offset.y()) / zoomY};
    }
};

/// Paints the part of `scene` inside `area`, with a zoom-dependent level of detail. The cost depends on the size of
/// `area`, not of the graph.
void paintGraph(QPainter& painter, const GraphScene& scene, const Camera& camera, const QRect& area,
                const QPalette& palette);

} // namespace placelens::gui
