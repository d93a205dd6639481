#pragma once

#include "app/gui/graph/graph_painter.h"
#include "app/gui/session/selection.h"

#include <QPixmap>
#include <QWidget>

namespace placelens::gui {

/// Displays a GraphScene, with panning, zooming, selection and keyboard navigation.
class GraphView : public QWidget
{
    Q_OBJECT

public:
    explicit GraphView(Selection& selection);

    /// Null if there is no graph to display.
    const GraphScene* scene() const { return m_scene.get(); }
    const Camera& camera() const { return m_camera; }
    /// If `scene` has a new diagram of the same model, the selected op (or else the most central op) stays at the same
    /// pixel.
    void setScene(std::unique_ptr<GraphScene> scene);

    QRect mapBoxToScreen(BoxId box) const;

    void zoomBy(double factor);
    void zoomToFit();
    /// Scrolls to the selection, unless a selected box is already visible.
    void revealSelection();

    /// Centres the first selected box and zooms in to at least kDefaultZoom.
    void zoomToSelection();

    QSize sizeHint() const override { return {520, 360}; }
    QSize minimumSizeHint() const override { return {200, 100}; }

Q_SIGNALS:
    void expansionRequested(placelens::gui::ModuleId module, bool expanded);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    enum class DragMode : std::uint8_t { None, Pending, Pan, Minimap, RubberBand };

    QRect canvasRect() const;
    QRect minimapRect() const;
    double computeFitZoom() const;
    BoxId findBoxAt(QPointF pixel) const;
    QString getToolTipAt(QPointF pixel) const;
    std::optional<NodeId> findAnchorOp() const;

    void zoomAroundPixel(QPointF pixel, double zoom);
    void scrollPointToPixel(QPointF point, QPointF pixel);
    void panByPixels(QPointF pixelDelta);

    void syncSelection(const QObject* origin);
    void selectOpsAt(QPointF pixel, Qt::KeyboardModifiers modifiers);
    void selectOpsInRect(const QRectF& pixelRect, Qt::KeyboardModifiers modifiers);
    void navigateToBox(BoxId box);
    void navigateVertically(bool isDownward);
    void navigateHorizontally(int direction);
    void setCurrentBoxExpanded(bool expanded);

    Selection& m_selection;
    std::unique_ptr<GraphScene> m_scene;
    Camera m_camera;
    QPixmap m_minimapCache;
    BoxId m_currentBox = kNoBox;
    std::vector<BoxId> m_siblingBoxes; // Candidate boxes of the last navigation step.
    DragMode m_dragMode = DragMode::None;
    QPointF m_pressPoint;
    QPointF m_dragPoint;
};

} // namespace placelens::gui
