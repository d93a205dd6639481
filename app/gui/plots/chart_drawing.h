#pragma once

#include "app/gui/plots/chart.h"

class QCustomPlot;

// Translates a Chart into QCustomPlot axes, graphs and layerables.

namespace placelens::gui {

/// Call once per `plot`. Adds layers that reference `chart` and `highlightedMarks`; both must outlive `plot`.
void initializePlot(QCustomPlot& plot, const Chart& chart, const std::vector<Chart::Mark>& highlightedMarks);

/// Call whenever `chart` or `palette` changes.
void populatePlot(QCustomPlot& plot, const Chart& chart, const QPalette& palette);

void fitAxesToData(QCustomPlot& plot, const Chart& chart);

QRectF mapMarkToPixels(const QCustomPlot& plot, const Chart::Mark& mark);

} // namespace placelens::gui
