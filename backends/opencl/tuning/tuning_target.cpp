#include "backends/opencl/tuning/tuning_target.h"

#include "core/base/files.h"
#include "core/base/json.h"
#include "core/base/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

namespace placelens::opencl {
namespace {

using ShapeVariable = std::int64_t (*)(const GemmShape&);

ShapeVariable getShapeVariable(std::string_view name)
{
    using ShapeRef = const GemmShape&;
    using Integer = std::int64_t;
    static const std::map<std::string_view, ShapeVariable> variables{
        {"m", [](ShapeRef shape) { return shape.m; }},
        {"n", [](ShapeRef shape) { return shape.n; }},
        {"k", [](ShapeRef shape) { return shape.k; }},
        {"batch", [](ShapeRef shape) { return shape.batchSize; }},
        {"adj_lhs", [](ShapeRef shape) -> Integer { return shape.adjLhs ? 1 : 0; }},
        {"adj_rhs", [](ShapeRef shape) -> Integer { return shape.adjRhs ? 1 : 0; }},
        {"mn", [](ShapeRef shape) { return shape.m * shape.n; }},
        {"min_mn", [](ShapeRef shape) { return std::min(shape.m, shape.n); }},
        {"max_mn", [](ShapeRef shape) { return std::max(shape.m, shape.n); }},
        {"intensity",
         [](ShapeRef shape) {
             return shape.m * shape.n * shape.k / (shape.m * shape.k + shape.k * shape.n + shape.m * shape.n);
         }},
        {"tall", [](ShapeRef shape) -> Integer { return shape.m / 16 > shape.k ? 1 : 0; }}};
    const auto entry = variables.find(name);
    if (entry == variables.end())
        throw Error("'{}' is not a valid shape variable for a rule.", name);
    return entry->second;
}

/// `conditionJson` is a disjunction of comma-separated conjunctions. An empty array matches every shape.
ShapePredicate parseRuleCondition(const Json& conditionJson)
{
    std::vector<std::vector<ShapePredicate>> alternatives;
    for (const Json& alternative : conditionJson) {
        std::ranges::transform(splitAndTrim(alternative.get_ref<const std::string&>(), ','),
                               std::back_inserter(alternatives.emplace_back()), parseShapePredicate);
    }
    return [alternatives](const GemmShape& shape) {
        return alternatives.empty() || std::ranges::any_of(alternatives, [&](const auto& predicates) {
                   return std::ranges::all_of(predicates,
                                              [&](const ShapePredicate& predicate) { return predicate(shape); });
               });
    };
}

TuningTarget::Table parseTuningTable(const Json& entry)
{
    TuningTarget::Table table{getRequired<std::string>(entry, "type") == "f16", getRequired<bool>(entry, "adj_lhs"),
                              getRequired<bool>(entry, "adj_rhs"),
                              getRequired<std::string>(entry, "role") == "fallback"};
    for (const Json& row : getMember(entry, "rows")) {
        const GemmTile tile = parseGemmTile(getRequired<std::string>(row, "tile"));
        if (const std::string violation = checkBlockSizeConstraints(tile, table.adjLhs, table.adjRhs);
            !violation.empty())
            throw Error("in the tile '{}', {}.", formatGemmTile(tile), violation);
        if (table.isFallback && tile.usesImage)
            throw Error("the tile '{}' uses an image, which a fallback table does not allow.", formatGemmTile(tile));
        table.rows.push_back({getRequired<std::array<std::int64_t, 4>>(row, "mnkb"), tile});
    }
    if (table.rows.empty())
        throw Error("the {} {} table with adj_lhs={} and adj_rhs={} has no rows.", table.isHalf ? "f16" : "f32",
                    table.isFallback ? "fallback" : "best", table.adjLhs, table.adjRhs);
    return table;
}

TuningTarget readTuningTarget(const std::string& name)
{
    const Json document = readJsonFile(getResourceDirectory() / "tuning" / (name + ".json"));
    TuningTarget target{name};
    try {
        requireFormat(document, "placelens-tuning-target", 1);
        for (const Json& rule : getMember(document, "rules"))
            target.rules.push_back(
                {getRequired<std::string>(rule, "id"), getRequired<std::string>(rule, "type") == "f16",
                 parseRuleCondition(getMember(rule, "when")), parseGemmTile(getRequired<std::string>(rule, "tile"))});
        std::ranges::transform(getMember(document, "tables"), std::back_inserter(target.tables), parseTuningTable);
    } catch (const Error& error) {
        throw Error("cannot use the tuning target {}: {}", name, error.what());
    }
    return target;
}

} // namespace

ShapePredicate parseShapePredicate(std::string_view text)
{
    const auto tokens = splitAndTrim(text, ' ');
    const auto bound = tokens.size() == 3 ? parseNumber<std::int64_t>(tokens[2]) : std::nullopt;
    if (!bound)
        throw Error("'{}' is not a comparison such as 'k <= 256'.", text);
    constexpr std::array<std::string_view, 5> kOperators{"<", "<=", "==", ">=", ">"};
    if (!std::ranges::contains(kOperators, tokens[1]))
        throw Error("the comparison '{}' has the unknown operator '{}'. Use one of {}.", text, tokens[1],
                    fmt::join(kOperators, ", "));
    return [variable = getShapeVariable(tokens[0]), comparisonOperator = std::string(tokens[1]),
            bound](const GemmShape& shape) {
        const std::int64_t value = variable(shape);
        return value == *bound ? comparisonOperator.contains('=')
                               : comparisonOperator.contains(value < *bound ? '<' : '>');
    };
}

std::vector<std::string> listTuningTargetNames()
{
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(getResourceDirectory() / "tuning"))
        names.push_back(entry.path().stem());
    std::ranges::sort(names);
    return names;
}

const TuningTarget& getTuningTarget(std::string_view name, std::vector<std::string>& notices)
{
    if (name == "DEFAULT_CPU") {
        notices.emplace_back("The tuning target DEFAULT_CPU is read as DEFAULT, which is its new name.");
        name = kDefaultTuningTargetName;
    }
    static std::mutex mutex;
    static std::map<std::string, TuningTarget, std::less<>> targetCache;
    const std::scoped_lock lock(mutex);
    if (const auto entry = targetCache.find(name); entry != targetCache.end())
        return entry->second;
    if (const auto names = listTuningTargetNames(); !std::ranges::contains(names, name))
        throw Error("there is no tuning target '{}'. Use one of {}.", name, fmt::join(names, ", "));
    return targetCache.emplace(name, readTuningTarget(std::string(name))).first->second;
}

const TuningTarget& getDefaultTuningTarget()
{
    std::vector<std::string> ignoredNotices;
    return getTuningTarget(kDefaultTuningTargetName, ignoredNotices);
}

std::string selectTuningTargetName(std::string_view vendor, std::string_view deviceName)
{
    if (deviceName.contains("G715") || deviceName.contains("G615"))
        return "MALI_G715";
    if (deviceName.contains("Mali"))
        return "MALI_G710";
    if (vendor.contains("NVIDIA"))
        return "NVIDIA_GPU";
    if (vendor.contains("AMD") || vendor.contains("Advanced Micro Devices"))
        return "AMD_GPU";
    return std::string(vendor.contains("Intel") ? "INTEL_GPU" : kDefaultTuningTargetName);
}

std::string checkBlockSizeConstraints(const GemmTile& tile, bool adjLhs, bool adjRhs)
{
    const auto isVectorWidth = [](int size) { return size == 3 || 16 % size == 0; };
    if (adjLhs && !isVectorWidth(tile.itemRowCount))
        return "M0 must be 1, 2, 3, 4, 8 or 16 with adj_lhs";
    if (!isVectorWidth(tile.itemColumnCount))
        return "N0 must be 1, 2, 3, 4, 8 or 16";
    if (!isVectorWidth(tile.depthStep) && (!adjLhs || adjRhs))
        return "K0 must be 1, 2, 3, 4, 8 or 16, unless only adj_lhs is set";
    return {};
}

} // namespace placelens::opencl
