#pragma once

#include "app/gui/layout/layered_layout.h"
#include "app/gui/layout/module_tree.h"

#include <map>
#include <optional>

namespace placelens::gui {

using BoxId = layout::Point;
inline constexpr BoxId kNoBox = std::numeric_limits<BoxId>::max();

/// Whether each module is expanded, indexed by ModuleId.
using ExpansionState = std::vector<bool>;

/// The boxes, edges and layout of a graph. Independent of the placement, so pinning never changes the layout.
struct Diagram
{
    struct Box
    {
        enum class Kind : std::uint8_t { Op, Module, Input, Output };

        Kind kind = Kind::Op;
        std::size_t id = 0; // A NodeId for Op, a ModuleId for Module, and a ValueId for Input and Output.
    };

    /// The range of layers that an expanded module spans.
    struct Band
    {
        ModuleId module = kRootModule;
        std::uint32_t firstLayer = 0;
        std::uint32_t endLayer = 0;
    };

    std::vector<Box> boxes;          // The layout's vertices.
    std::vector<layout::Edge> edges; // Sorted.
    std::vector<BoxId> boxByNode;    // By NodeId: the op's box or its collapsed module's; kNoBox if folded.
    std::map<ValueId, BoxId> inputBoxes;
    std::map<ValueId, BoxId> outputBoxes;
    std::vector<std::vector<Band>> bands; // By module depth; sorted top to bottom, non-overlapping.
    layout::Layout layout;

    /// Returns the box that produces `value`, or kNoBox.
    BoxId findSourceBox(const Graph& graph, ValueId value) const;
    std::optional<layout::EdgeId> findEdge(BoxId from, BoxId to) const;
};

Diagram buildDiagram(const Graph& graph, const ModuleTree& tree, const ExpansionState& expansion);

/// Expands `tree` to the greatest depth at which the box count stays within kMaxOverviewBoxes.
ExpansionState computeOverviewExpansion(const ModuleTree& tree);

} // namespace placelens::gui
