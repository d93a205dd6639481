#include "app/gui/graph/graph_view.h"

#include "app/gui/graph/graph_margins.h"

#include <QPainter>
#include <QResizeEvent>

#include <algorithm>
#include <cmath>
#include <ranges>

// Camera control and painting. Mouse and keyboard handling is in graph_view_input.cpp.

namespace placelens::gui {
namespace {

constexpr int kMinimapWidth = 52;
constexpr int kLegendHeight = 20;
constexpr double kMaxZoom = 2.5;
constexpr double kDefaultZoom = 0.9;
/// Below this zoom, only the vertical scale decreases, as long as the graph's width fits the canvas.
constexpr double kMinHorizontalZoom = 0.25;

/// Clamps `offset` so that content of `contentLength` pixels stays in the viewport.
double clampOffset(double offset, double contentLength, double viewportStart, double viewportLength)
{
    constexpr double kOverscroll = 24;
    return std::floor(contentLength) <= viewportLength
               ? viewportStart + (viewportLength - contentLength) / 2
               : std::clamp(offset, viewportStart + viewportLength - contentLength - kOverscroll,
                            viewportStart + kOverscroll);
}

/// Returns the box with the highest estimated time. The initial view centres on that box, because a model's first ops
/// mostly compute masks and shapes.
BoxId findMaxCostBox(const GraphScene& scene)
{
    return std::ranges::max(std::views::iota(BoxId{0}, static_cast<BoxId>(scene.getDiagram().boxes.size())), {},
                            [&](BoxId box) { return scene.aggregateBox(box).estimatedTime; });
}

} // namespace

GraphView::GraphView(Selection& selection)
    : m_selection(selection)
{
    setFocusPolicy(Qt::StrongFocus);
    setAttribute(Qt::WA_OpaquePaintEvent);
    setAccessibleName(tr("Graph"));
    connect(&selection, &Selection::changed, this, &GraphView::syncSelection);
}

QRect GraphView::canvasRect() const
{
    return rect().adjusted(m_scene ? getModuleGutterWidth(m_scene->getDiagram()) : 0, 0, -kMinimapWidth,
                           -kLegendHeight);
}

QRect GraphView::minimapRect() const
{
    return {width() - kMinimapWidth, 0, kMinimapWidth, height()};
}

QRect GraphView::mapBoxToScreen(BoxId box) const
{
    return m_camera.getTransform().mapRect(m_scene->getBoxRect(box)).toRect();
}

/// Returns the visible op to keep fixed across a relayout: selected if possible, and closest to the centre.
std::optional<NodeId> GraphView::findAnchorOp() const
{
    const auto isInView = [&](BoxId box) {
        return canvasRect().intersects(mapBoxToScreen(box)) && !m_scene->getBoxOps(box).empty();
    };
    const auto computeDistance = [&](BoxId box) {
        return std::pair(!m_scene->isSelected(box),
                         (mapBoxToScreen(box).center() - canvasRect().center()).manhattanLength());
    };
    BoxId nearestBox = kNoBox;
    for (BoxId box = 0; box < m_scene->getDiagram().boxes.size(); ++box) {
        if (isInView(box) && (nearestBox == kNoBox || computeDistance(box) < computeDistance(nearestBox)))
            nearestBox = box;
    }
    return nearestBox == kNoBox ? std::nullopt : std::optional(std::ranges::min(m_scene->getBoxOps(nearestBox)));
}

void GraphView::setScene(std::unique_ptr<GraphScene> scene)
{
    if (scene && scene->getLayout().vertexCount == 0)
        scene.reset();
    const bool isSameModel = m_scene && scene && m_scene->getSnapshot().moduleTree == scene->getSnapshot().moduleTree;
    const bool isSameDiagram = isSameModel && &m_scene->getDiagram() == &scene->getDiagram();
    const std::optional<NodeId> anchorOp = isSameModel && !isSameDiagram ? findAnchorOp() : std::nullopt;
    const QPointF anchorPixel =
        anchorOp ? mapBoxToScreen(m_scene->getDiagram().boxByNode[*anchorOp]).center() : QPoint();

    m_scene = std::move(scene);
    m_minimapCache = {};
    if (!isSameDiagram) {
        m_currentBox = kNoBox;
        m_siblingBoxes.clear();
    }
    update();
    if (!m_scene)
        return;
    syncSelection(isSameDiagram ? this : nullptr);
    if (isSameDiagram)
        return;
    zoomAroundPixel({}, isSameModel ? m_camera.zoomY : kDefaultZoom);
    if (anchorOp)
        scrollPointToPixel(m_scene->getBoxRect(m_scene->getDiagram().boxByNode[*anchorOp]).center(), anchorPixel);
    else
        scrollPointToPixel(m_scene->getBoxRect(findMaxCostBox(*m_scene)).center(), canvasRect().center());
}

void GraphView::syncSelection(const QObject* origin)
{
    if (!m_scene)
        return;
    m_scene->setSelection(m_selection.ops(), origin == this && m_selection.ops().empty() ? m_currentBox : kNoBox);
    if (origin != this) {
        m_currentBox = m_scene->getSelectedBoxes().empty() ? kNoBox : m_scene->getSelectedBoxes().front();
        m_siblingBoxes.clear();
    }
    update();
}

void GraphView::revealSelection()
{
    if (!m_scene || m_scene->getSelectedBoxes().empty())
        return;
    const std::vector<BoxId>& boxes = m_scene->getSelectedBoxes();
    if (std::ranges::none_of(boxes, [&](BoxId box) { return canvasRect().contains(mapBoxToScreen(box)); }))
        scrollPointToPixel(m_scene->getBoxRect(boxes.front()).center(), canvasRect().center());
}

void GraphView::zoomToSelection()
{
    if (!m_scene || m_scene->getSelectedBoxes().empty())
        return;
    zoomAroundPixel({}, std::max(m_camera.zoomY, kDefaultZoom));
    scrollPointToPixel(m_scene->getBoxRect(m_scene->getSelectedBoxes().front()).center(), canvasRect().center());
}

double GraphView::computeFitZoom() const
{
    const QSizeF canvasSize = canvasRect().size().expandedTo({1, 1});
    return std::min({canvasSize.width() / m_scene->getLayout().width,
                     canvasSize.height() / m_scene->getLayout().getHeight(), kDefaultZoom});
}

void GraphView::zoomBy(double factor)
{
    if (m_scene)
        zoomAroundPixel(canvasRect().center(), m_camera.zoomY * factor);
}

void GraphView::zoomToFit()
{
    if (m_scene)
        zoomAroundPixel(canvasRect().center(), computeFitZoom());
}

void GraphView::zoomAroundPixel(QPointF pixel, double zoom)
{
    const QPointF point = m_camera.toLayout(pixel);
    m_camera.zoomY = std::clamp(zoom, computeFitZoom(), kMaxZoom);
    m_camera.zoomX = std::max(m_camera.zoomY,
                              std::min(kMinHorizontalZoom, canvasRect().width() / double{m_scene->getLayout().width}));
    scrollPointToPixel(point, pixel);
}

void GraphView::scrollPointToPixel(QPointF point, QPointF pixel)
{
    panByPixels(pixel - m_camera.getTransform().map(point));
}

void GraphView::panByPixels(QPointF pixelDelta)
{
    const QPointF offset = m_camera.offset + pixelDelta;
    const QRect viewport = canvasRect();
    m_camera.offset = {
        clampOffset(offset.x(), m_scene->getLayout().width * m_camera.zoomX, viewport.left(), viewport.width()),
        clampOffset(offset.y(), m_scene->getLayout().getHeight() * m_camera.zoomY, viewport.top(), viewport.height())};
    update();
}

void GraphView::resizeEvent(QResizeEvent* event)
{
    m_minimapCache = {};
    if (m_scene)
        panByPixels(QPointF(width() - event->oldSize().width(), height() - event->oldSize().height()) / 2);
}

void GraphView::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.fillRect(rect(), palette().base());
    if (!m_scene) {
        painter.setPen(getColor(ColorRole::Muted, palette()));
        painter.drawText(rect(), Qt::AlignCenter, tr("Laying out the graph…"));
        return;
    }
    paintGraph(painter, *m_scene, m_camera, canvasRect(), palette());
    paintModuleGutter(painter, *m_scene, m_camera, {0, 0, canvasRect().left(), canvasRect().height()}, palette());
    paintLegend(painter, *m_scene, {0, canvasRect().height(), minimapRect().left(), kLegendHeight}, palette());

    if (m_minimapCache.isNull()) {
        const QRect area({}, minimapRect().size());
        m_minimapCache = QPixmap(area.size() * devicePixelRatioF());
        m_minimapCache.setDevicePixelRatio(devicePixelRatioF());
        m_minimapCache.fill(palette().color(QPalette::AlternateBase));
        QPainter minimapPainter(&m_minimapCache);
        GraphScene unselectedScene = *m_scene;
        unselectedScene.setSelection({});
        paintGraph(minimapPainter, unselectedScene, makeMinimapCamera(m_scene->getLayout(), area), area, palette());
    }
    painter.drawPixmap(minimapRect().topLeft(), m_minimapCache);
    const QRectF visibleRect(m_camera.toLayout(canvasRect().topLeft()), m_camera.toLayout(canvasRect().bottomRight()));
    paintMinimapMarks(painter, *m_scene, visibleRect, minimapRect(), palette());

    if (m_dragMode == DragMode::RubberBand) {
        painter.setPen(QPen(palette().accent(), 1, Qt::DashLine));
        painter.drawRect(QRectF(m_pressPoint, m_dragPoint).normalized());
    }
}

} // namespace placelens::gui
