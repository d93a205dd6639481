#pragma once

#include "app/gui/plots/chart_view.h"
#include "app/gui/session/session.h"

#include <QTabWidget>

namespace placelens::gui {

class Refresher;

/// One tab per plot. Only the current tab is refreshed.
class PlotPanel : public QTabWidget
{
public:
    PlotPanel(Session& session, QAction* runAction, QAction* importProfileAction);

    /// Returns whether the current plot has data. If not, shows Chart::emptyMessage as an error.
    bool checkPlotNotEmpty();

    /// Writes the current plot to `file`.
    void saveImage(const QString& file);

private:
    struct PlotSpec
    {
        QString title;
        QString objectName;
        std::function<Chart()> chartFactory;
        QWidget* controls = nullptr;
        QWidget* emptyStateActions = nullptr; // Displayed below Chart::emptyMessage.
    };

    Refresher& addPlot(const PlotSpec& spec);
    void addPlotWithTimeSource(const QString& title, const QString& objectName,
                               Chart (*chartFactory)(const SharedSnapshot&, TimeSource));
    void addAccuracyPlot(QAction* runAction, QAction* importProfileAction);
    void addSweepPlot();

    Session& m_session;
    std::vector<ChartView*> m_views; // Indexed by tab.
};

} // namespace placelens::gui
