#include "app/gui/graph/graph_panel.h"

#include "app/gui/session/op_filter.h"
#include "app/gui/style/formatting.h"
#include "app/gui/style/image_export.h"
#include "app/gui/style/widgets.h"

#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QPainter>
#include <QPushButton>

namespace placelens::gui {

GraphPanel::GraphPanel(Session& session)
    : m_session(session)
    , m_view(new GraphView(session.selection()))
    , m_searchEdit(new QLineEdit)
    , m_matchCountLabel(makeLabel())
    , m_colorModeComboBox(new QComboBox)
{
    m_searchEdit->setObjectName("graphSearch");
    m_searchEdit->setPlaceholderText(tr("Find ops (Ctrl+F)"));
    m_searchEdit->setClearButtonEnabled(true);
    m_colorModeComboBox->setObjectName("coloring");
    m_colorModeComboBox->addItems({tr("Colour by device"), tr("Colour by time"), tr("Colour by error")});
    stackWidgets(this,
                 {makeControlRow({m_searchEdit, m_matchCountLabel, m_colorModeComboBox,
                                  makeButton(tr("Expand"), "expandAll", [this] { setAllModulesExpanded(true); }),
                                  makeButton(tr("Collapse"), "collapseAll", [this] { setAllModulesExpanded(false); }),
                                  makeButton(tr("Fit"), "zoomToFit", [this] { m_view->zoomToFit(); })}),
                  m_view});

    // Refresh even while hidden: the view must never apply a selection to the graph of a different model.
    connect(&session, &Session::changed, this, &GraphPanel::refreshScene);
    installRefresher(this, [this] { refreshScene(); }).refreshOn(m_colorModeComboBox, &QComboBox::currentIndexChanged);
    connect(&session.selection(), &Selection::changed, this, &GraphPanel::handleSelectionChanged);
    connect(m_view, &GraphView::expansionRequested, this, &GraphPanel::setModuleExpanded);
    connect(m_searchEdit, &QLineEdit::textEdited, this, &GraphPanel::updateSearch);
    connect(m_searchEdit, &QLineEdit::returnPressed, this, &GraphPanel::selectNextMatch);
}

void GraphPanel::refreshScene()
{
    const std::shared_ptr<const Snapshot>& snapshot = m_session.snapshot();
    if (!snapshot || snapshot->moduleTree != m_moduleTree) {
        m_moduleTree = snapshot ? snapshot->moduleTree : nullptr;
        m_layoutJob = {};
        m_diagram.reset();
        m_matchingOps.clear();
        m_searchEdit->clear();
        m_matchCountLabel->clear();
        if (snapshot) {
            m_expansion = computeOverviewExpansion(*m_moduleTree);
            startLayout();
        }
    }
    const auto colorMode = static_cast<ColorMode>(m_colorModeComboBox->currentIndex());
    m_view->setScene(m_diagram ? std::make_unique<GraphScene>(snapshot, m_diagram, colorMode) : nullptr);
}

void GraphPanel::startLayout()
{
    const auto computeDiagram = [this, graph = m_session.snapshot()->graph, tree = m_moduleTree,
                                 expansion = m_expansion](const ProgressCallback&) {
        return [this, diagram = std::make_shared<const Diagram>(buildDiagram(*graph, *tree, expansion))] {
            m_diagram = diagram;
            refreshScene();
            if (const auto revealMethod = std::exchange(m_revealAfterLayout, nullptr))
                std::invoke(revealMethod, m_view);
        };
    };
    m_layoutJob = m_queue.submit(computeDiagram, m_session.makeErrorHandler());
}

void GraphPanel::setModuleExpanded(ModuleId module, bool expanded)
{
    if (module == kRootModule)
        return;
    m_expansion[module] = expanded;
    startLayout();
}

void GraphPanel::setAllModulesExpanded(bool expanded)
{
    if (!m_moduleTree)
        return;
    m_expansion =
        expanded ? ExpansionState(m_moduleTree->modules.size(), true) : computeOverviewExpansion(*m_moduleTree);
    startLayout();
}

void GraphPanel::handleSelectionChanged(const QObject* origin)
{
    const std::vector<NodeId>& ops = m_session.selection().ops();
    if (origin == m_view || ops.empty())
        return;
    // For a small selection, such as the endpoints of a transfer, expand the enclosing modules.
    constexpr std::size_t kMaxAutoExpandOps = 4;
    ExpansionState expansion = m_expansion;
    for (const NodeId op :
         std::span(ops).first(ops.size() <= kMaxAutoExpandOps && origin != m_searchEdit ? ops.size() : 0)) {
        for (ModuleId module = m_moduleTree->moduleByNode[op]; module != kRootModule;
             module = m_moduleTree->modules[module].parent)
            expansion[module] = true;
    }
    if (expansion != m_expansion) {
        m_expansion = std::move(expansion);
        startLayout();
    }
    // Keep the zoom while a search has multiple matches, so that their distribution stays visible.
    const bool isSearchResult = origin == this || (origin == m_searchEdit && ops.size() == 1);
    const auto revealMethod = isSearchResult ? &GraphView::zoomToSelection : &GraphView::revealSelection;
    m_revealAfterLayout = isLayingOut() ? revealMethod : nullptr;
    if (!isLayingOut())
        std::invoke(revealMethod, m_view);
}

void GraphPanel::startSearch()
{
    m_searchEdit->setFocus();
    m_searchEdit->selectAll();
}

void GraphPanel::updateSearch()
{
    const bool isQueryEmpty = m_searchEdit->text().trimmed().isEmpty();
    m_matchingOps = isQueryEmpty ? std::vector<NodeId>() : findOps(*m_session.snapshot(), m_searchEdit->text(), false);
    m_nextMatchIndex = 0;
    m_matchCountLabel->setText(isQueryEmpty ? QString() : formatCountText(m_matchingOps.size(), "op"));
    m_session.selection().setOps(m_matchingOps, m_searchEdit);
}

void GraphPanel::selectNextMatch()
{
    if (m_matchingOps.empty())
        return;
    m_session.selection().setOps({m_matchingOps[m_nextMatchIndex]}, this);
    m_matchCountLabel->setText(tr("%1 of %2").arg(m_nextMatchIndex + 1).arg(m_matchingOps.size()));
    m_nextMatchIndex = (m_nextMatchIndex + 1) % m_matchingOps.size();
}

void GraphPanel::saveImage(const QString& file)
{
    if (!m_view->scene())
        return;
    const auto renderImage = [this, file, scene = *m_view->scene(), palette = palette(),
                              font = font()](const ProgressCallback&) {
        const QSize size(qCeil(scene.getLayout().width), qCeil(scene.getLayout().getHeight()));
        writeImage(file, size, [&](QPainter& painter) {
            painter.setFont(font);
            painter.fillRect(QRect({}, size), palette.base());
            paintGraph(painter, scene, {}, QRect({}, size), palette);
        });
        return [this, file] { m_session.showInfo(tr("Saved %1.").arg(file)); };
    };
    m_saveImageJob = m_queue.submit(renderImage, m_session.makeErrorHandler());
}

} // namespace placelens::gui
