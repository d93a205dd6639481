#pragma once

#include "core/model/graph.h"

#include <QObject>

#include <algorithm>
#include <vector>

namespace placelens::gui {

/// The set of selected ops, shared by the graph, the tables and the plots.
class Selection : public QObject
{
    Q_OBJECT

public:
    /// Sorted by ascending NodeId.
    const std::vector<NodeId>& ops() const { return m_ops; }
    bool contains(NodeId op) const { return std::ranges::binary_search(m_ops, op); }

    /// `origin` is the view that initiated the change; that view does not scroll to the selection.
    void setOps(std::vector<NodeId> ops, const QObject* origin = nullptr)
    {
        std::ranges::sort(ops);
        ops.erase(std::ranges::unique(ops).begin(), ops.end());
        m_ops = std::move(ops);
        Q_EMIT changed(origin);
    }

    /// Toggles `ops` in the selection if `modifiers` contains Ctrl; otherwise replaces the selection with `ops`.
    void applyClick(std::vector<NodeId> ops, Qt::KeyboardModifiers modifiers, const QObject* origin)
    {
        if (modifiers.testFlag(Qt::ControlModifier)) {
            std::ranges::sort(ops);
            std::vector<NodeId> clickedOps = std::exchange(ops, {});
            if (std::ranges::includes(m_ops, clickedOps))
                std::ranges::set_difference(m_ops, clickedOps, std::back_inserter(ops));
            else
                std::ranges::set_union(m_ops, clickedOps, std::back_inserter(ops));
        }
        setOps(std::move(ops), origin);
    }

Q_SIGNALS:
    // NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): moc writes the definition.
    void changed(const QObject* origin);

private:
    std::vector<NodeId> m_ops;
};

} // namespace placelens::gui
