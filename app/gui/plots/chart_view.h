#pragma once

#include "app/gui/plots/chart.h"
#include "app/gui/session/selection.h"

#include <QWidget>

class QCustomPlot;

namespace placelens::gui {

/// Renders a Chart with QCustomPlot. The wheel zooms, dragging pans, a double click resets, and Shift+drag selects.
class ChartView : public QWidget
{
public:
    explicit ChartView(Selection& selection);

    const Chart& chart() const { return m_chart; }
    /// Preserves the user's zoom if the x-axis title and the row labels are unchanged.
    void setChart(Chart chart);
    /// The widget that receives mouse events. mapMarkToPixel() returns coordinates in this widget.
    QWidget* plotWidget() const;
    QPoint mapMarkToPixel(const Chart::Mark& mark) const;
    /// The marks that represent a selected op.
    const std::vector<Chart::Mark>& highlightedMarks() const { return m_highlightedMarks; }

    void saveImage(const QString& file);

    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void resetZoom();
    void highlightSelection();
    const Chart::Mark* findMarkAt(QPoint pixel) const;
    void selectOpsInRect(const QRect& pixelRect, Qt::KeyboardModifiers modifiers);

    Selection& m_selection;
    QCustomPlot* m_plot;
    Chart m_chart;
    std::vector<Chart::Mark> m_highlightedMarks;
    QPoint m_pressPoint;
    bool m_isZoomedByUser = false;
};

} // namespace placelens::gui
