#include "app/gui/session/op_filter.h"

#include "app/service/provider_registry.h"
#include "core/base/text.h"

#include <QLatin1StringMatcher>
#include <QStringList>

#include <algorithm>

namespace placelens::gui {
namespace {

void filterOpsByTerm(std::vector<NodeId>& opIds, const Snapshot& snapshot, const QByteArray& term)
{
    // Bytewise UTF-8 matching avoids converting every name to QString.
    const QLatin1StringMatcher matcher(QLatin1StringView(term), Qt::CaseInsensitive);
    const auto containsTerm = [&](const std::string& text) { return matcher.indexIn(QLatin1StringView(text)) >= 0; };
    std::optional<Device> device = parseDevice(term.toLower().toStdString());
    if (!std::ranges::contains(listDevices(), device))
        device.reset();
    const std::optional<NodeId> opIndex =
        term.startsWith('#') ? parseNumber<NodeId>(std::string_view(term).substr(1)) : std::nullopt;

    const auto matchesIdentifier = [&](const OpRow& op) {
        if (device)
            return op.device == *device;
        return op.index == opIndex || containsTerm(op.name) || containsTerm(op.opType) ||
               containsTerm(snapshot.graph->nodes[op.index].scope) || (op.pinned && term == "pinned");
    };
    // Reasons mention other ops, so search reason and kernel only if `term` matches no op identifier.
    const bool isIdentifierTerm = device || std::ranges::any_of(snapshot.report->ops, matchesIdentifier);
    std::erase_if(opIds, [&](NodeId id) {
        const OpRow& op = snapshot.report->ops[id];
        return isIdentifierTerm ? !matchesIdentifier(op) : !containsTerm(op.reason) && !containsTerm(op.kernel);
    });
}

} // namespace

std::vector<NodeId> findOps(const Snapshot& snapshot, const QString& query, bool includeFolded)
{
    std::vector<NodeId> matchingOps = snapshot.graph->topologicalOrder;
    if (!includeFolded)
        std::erase_if(matchingOps, [&](NodeId id) { return snapshot.report->ops[id].folded; });
    for (const QString& term : query.simplified().split(' ', Qt::SkipEmptyParts))
        filterOpsByTerm(matchingOps, snapshot, term.toUtf8());
    return matchingOps;
}

} // namespace placelens::gui
