#pragma once

#include "app/gui/graph/graph_view.h"
#include "app/gui/session/session.h"

class QComboBox;
class QLabel;
class QLineEdit;

namespace placelens::gui {

/// The graph view with its search field and controls. Owns the module expansion state and runs layout in the
/// background.
class GraphPanel : public QWidget
{
public:
    explicit GraphPanel(Session& session);

    GraphView& view() { return *m_view; }
    bool isLayingOut() const { return m_layoutJob.isPending(); }

    void startSearch();
    void setAllModulesExpanded(bool expanded);
    /// Writes the entire graph to `file`, in its current expansion state.
    void saveImage(const QString& file);

private:
    void refreshScene();
    void startLayout();
    void setModuleExpanded(ModuleId module, bool expanded);
    void handleSelectionChanged(const QObject* origin);
    void updateSearch();
    void selectNextMatch();

    Session& m_session;
    GraphView* m_view;
    QLineEdit* m_searchEdit;
    QLabel* m_matchCountLabel;
    QComboBox* m_colorModeComboBox;
    std::shared_ptr<const ModuleTree> m_moduleTree;
    ExpansionState m_expansion;
    std::shared_ptr<const Diagram> m_diagram;
    std::vector<NodeId> m_matchingOps;
    std::size_t m_nextMatchIndex = 0;
    void (GraphView::*m_revealAfterLayout)() = nullptr;
    JobQueue m_queue;
    Job m_layoutJob;
    Job m_saveImageJob;
};

} // namespace placelens::gui
