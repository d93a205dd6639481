#pragma once

#include "core/model/graph.h"

#include <span>
#include <string>
#include <vector>

namespace placelens::gui {

/// An index into ModuleTree::modules. A module's index is greater than its parent's.
using ModuleId = std::size_t;
inline constexpr ModuleId kRootModule = 0;

/// The non-folded ops, grouped by scope. A scope with only one op or one child scope does not form a module.
struct ModuleTree
{
    struct Module
    {
        std::string name; // Relative to the parent.
        std::string path;
        ModuleId parent = kRootModule;
        std::size_t depth = 0;
        std::vector<ModuleId> children; // In order of execution.
        std::vector<NodeId> ops;        // Direct members, excluding the ops of `children`.
    };

    std::vector<Module> modules;
    std::vector<ModuleId> moduleByNode; // Indexed by NodeId.

    std::vector<NodeId> collectOps(ModuleId module) const;
};

ModuleTree buildModuleTree(const Graph& graph);

/// Returns `ops` and the corresponding ops in the other numbered blocks, such as layer.0 to layer.11.
std::vector<NodeId> findCorrespondingOps(const Graph& graph, std::span<const NodeId> ops);

} // namespace placelens::gui
