#include "app/gui/graph/graph_margins.h"
#include "app/gui/graph/graph_view.h"
#include "app/gui/style/formatting.h"

#include <QApplication>
#include <QMouseEvent>
#include <QToolTip>

#include <algorithm>
#include <cmath>

namespace placelens::gui {

BoxId GraphView::findBoxAt(QPointF pixel) const
{
    return canvasRect().contains(pixel.toPoint()) ? m_scene->findBoxAt(m_camera.toLayout(pixel)) : kNoBox;
}

QString GraphView::getToolTipAt(QPointF pixel) const
{
    if (const std::optional<ModuleId> module = findGutterModule(m_scene->getDiagram(), m_camera, pixel))
        return m_scene->describeModule(*module) + tr("\nDouble-click to collapse.");
    return findBoxAt(pixel) == kNoBox ? QString() : m_scene->describeBox(findBoxAt(pixel));
}

bool GraphView::event(QEvent* event)
{
    if (!m_scene && event->isInputEvent())
        return false;
    if (m_scene && event->type() == QEvent::ToolTip) {
        const auto* helpEvent = static_cast<QHelpEvent*>(event);
        QToolTip::showText(helpEvent->globalPos(), makePlainToolTip(getToolTipAt(helpEvent->pos())), this);
        return true;
    }
    return QWidget::event(event);
}

void GraphView::wheelEvent(QWheelEvent* event)
{
    const QPointF angleDelta = event->angleDelta();
    if (event->modifiers().testFlag(Qt::ControlModifier))
        zoomAroundPixel(event->position(), m_camera.zoomY * std::pow(1.25, angleDelta.y() / 120));
    else if (!event->pixelDelta().isNull())
        panByPixels(event->pixelDelta());
    else
        panByPixels(event->modifiers().testFlag(Qt::ShiftModifier) ? angleDelta.transposed() : angleDelta);
}

void GraphView::mousePressEvent(QMouseEvent* event)
{
    m_pressPoint = m_dragPoint = event->position();
    if (event->button() == Qt::RightButton) {
        // The context menu applies to the clicked box.
        if (const BoxId box = findBoxAt(m_pressPoint); box == kNoBox || !m_scene->isSelected(box))
            selectOpsAt(m_pressPoint, {});
        return;
    }
    m_dragMode = minimapRect().contains(event->pos()) ? DragMode::Minimap : DragMode::Pending;
    mouseMoveEvent(event);
}

void GraphView::mouseMoveEvent(QMouseEvent* event)
{
    const QPointF cursorPoint = event->position();
    if (m_dragMode == DragMode::Pending &&
        (cursorPoint - m_pressPoint).manhattanLength() >= QApplication::startDragDistance())
        m_dragMode = event->modifiers().testFlag(Qt::ShiftModifier) ? DragMode::RubberBand : DragMode::Pan;
    if (m_dragMode == DragMode::Pending)
        return;
    if (m_dragMode == DragMode::Pan)
        panByPixels(cursorPoint - m_dragPoint);
    else if (m_dragMode == DragMode::Minimap)
        scrollPointToPixel(makeMinimapCamera(m_scene->getLayout(), minimapRect()).toLayout(cursorPoint),
                           canvasRect().center());
    m_dragPoint = cursorPoint;
    update();
}

void GraphView::mouseReleaseEvent(QMouseEvent* event)
{
    const DragMode dragMode = std::exchange(m_dragMode, DragMode::None);
    if (dragMode == DragMode::Pending)
        selectOpsAt(event->position(), event->modifiers());
    else if (dragMode == DragMode::RubberBand)
        selectOpsInRect(QRectF(m_pressPoint, event->position()).normalized(), event->modifiers());
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event)
{
    if (const std::optional<ModuleId> module = findGutterModule(m_scene->getDiagram(), m_camera, event->position())) {
        Q_EMIT expansionRequested(*module, false);
    } else if (findBoxAt(event->position()) != kNoBox) {
        selectOpsAt(event->position(), {});
        setCurrentBoxExpanded(true);
    }
}

void GraphView::selectOpsAt(QPointF pixel, Qt::KeyboardModifiers modifiers)
{
    m_currentBox = findBoxAt(pixel);
    m_siblingBoxes.clear();
    if (const std::optional<ModuleId> module = findGutterModule(m_scene->getDiagram(), m_camera, pixel))
        m_selection.applyClick(m_scene->getSnapshot().moduleTree->collectOps(*module), modifiers, this);
    else
        m_selection.applyClick(m_currentBox == kNoBox ? std::vector<NodeId>() : m_scene->getBoxOps(m_currentBox),
                               modifiers, this);
}

void GraphView::selectOpsInRect(const QRectF& pixelRect, Qt::KeyboardModifiers modifiers)
{
    const QRectF area(m_camera.toLayout(pixelRect.topLeft()), m_camera.toLayout(pixelRect.bottomRight()));
    std::vector<NodeId> ops;
    m_currentBox = kNoBox;
    for (BoxId box = 0; box < m_scene->getDiagram().boxes.size(); ++box) {
        if (area.intersects(m_scene->getBoxRect(box))) {
            ops.append_range(m_scene->getBoxOps(box));
            m_currentBox = box;
        }
    }
    m_selection.applyClick(std::move(ops), modifiers, this);
}

void GraphView::keyPressEvent(QKeyEvent* event)
{
    switch (event->key()) {
    case Qt::Key_Up:
    case Qt::Key_Down:
        navigateVertically(event->key() == Qt::Key_Down);
        break;
    case Qt::Key_Left:
    case Qt::Key_Right:
        navigateHorizontally(event->key() == Qt::Key_Left ? -1 : 1);
        break;
    case Qt::Key_PageUp:
    case Qt::Key_PageDown:
        panByPixels({0, canvasRect().height() * (event->key() == Qt::Key_PageUp ? 0.8 : -0.8)});
        break;
    case Qt::Key_Home:
    case Qt::Key_End:
        scrollPointToPixel(
            {m_scene->getLayout().width / 2, event->key() == Qt::Key_Home ? 0 : m_scene->getLayout().getHeight()},
            canvasRect().center());
        break;
    case Qt::Key_Return:
    case Qt::Key_Enter:
    case Qt::Key_Backspace:
        setCurrentBoxExpanded(event->key() != Qt::Key_Backspace);
        break;
    default:
        QWidget::keyPressEvent(event);
    }
}

void GraphView::navigateToBox(BoxId box)
{
    m_currentBox = box;
    m_selection.setOps(m_scene->getBoxOps(box), this);
    revealSelection();
}

void GraphView::navigateVertically(bool isDownward)
{
    if (m_currentBox == kNoBox) {
        navigateToBox(0);
        return;
    }
    const layout::Layout& layout = m_scene->getLayout();
    m_siblingBoxes.clear();
    for (const auto [from, to] : m_scene->getDiagram().edges) {
        if ((isDownward ? from : to) == m_currentBox)
            m_siblingBoxes.push_back(isDownward ? to : from);
    }
    if (m_siblingBoxes.empty())
        return;
    std::ranges::sort(m_siblingBoxes, {}, [&](BoxId box) { return std::pair(layout.x[box], box); });
    navigateToBox(std::ranges::min(m_siblingBoxes, {}, [&](BoxId box) {
        return std::pair(std::abs(layout.getY(box) - layout.getY(m_currentBox)),
                         std::abs(layout.x[box] - layout.x[m_currentBox]));
    }));
}

void GraphView::navigateHorizontally(int direction)
{
    if (m_currentBox == kNoBox)
        return;
    const layout::Layout& layout = m_scene->getLayout();
    if (m_siblingBoxes.size() < 2) {
        m_siblingBoxes.assign_range(layout.layers[layout.layerByPoint[m_currentBox]]);
        std::erase_if(m_siblingBoxes, [&](layout::Point point) { return !layout.isVertex(point); });
    }
    const std::ptrdiff_t siblingCount = std::ssize(m_siblingBoxes);
    const std::ptrdiff_t currentIndex = std::ranges::find(m_siblingBoxes, m_currentBox) - m_siblingBoxes.begin();
    navigateToBox(m_siblingBoxes[(currentIndex + direction + siblingCount) % siblingCount]);
}

void GraphView::setCurrentBoxExpanded(bool expanded)
{
    if (m_currentBox == kNoBox)
        return;
    const ModuleTree& tree = *m_scene->getSnapshot().moduleTree;
    const auto [kind, id] = m_scene->getDiagram().boxes[m_currentBox];
    if (kind == Diagram::Box::Kind::Module)
        Q_EMIT expansionRequested(expanded ? id : tree.modules[id].parent, expanded);
    else if (kind == Diagram::Box::Kind::Op && !expanded)
        Q_EMIT expansionRequested(tree.moduleByNode[id], false);
}

} // namespace placelens::gui
