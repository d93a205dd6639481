#include "backends/ibm_z/config/config_rules.h"

#include "core/base/json.h"
#include "core/base/text.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <sstream>

namespace placelens::ibm_z {
namespace {

constexpr std::string_view kCurrentRulesKey = "nnpa_ops_config";
constexpr std::string_view kLegacyRulesKey = "device_placement";

template <typename Element>
const Element* findElement(const std::vector<Element>& elements, std::int64_t signedIndex)
{
    const std::int64_t index = signedIndex < 0 ? signedIndex + std::ssize(elements) : signedIndex;
    return index >= 0 && index < std::ssize(elements) ? &elements[static_cast<std::size_t>(index)] : nullptr;
}

std::string getMlirTypeName(DataType dtype)
{
    if (dtype == DataType::Bool)
        return "i1";
    if (dtype == DataType::BFloat16)
        return "bf16";
    if (isFloatingPoint(dtype))
        return fmt::format("f{}", getBitWidth(dtype));
    return fmt::format("{}{}", toString(dtype).starts_with('u') ? "ui" : "i", getBitWidth(dtype));
}

std::int64_t parseInteger(const std::string& text)
{
    if (const auto number = parseNumber<std::int64_t>(text))
        return *number;
    throw Error(R"("{}" is not an integer.)", text);
}

SizeConstraint parseSizeConstraint(const Json& json)
{
    static const RE2 constraintRegex(R"(\s*(?:%\s*([1-9][0-9]*)\s*==|(==|!=|<=|>=|<|>))?\s*(-?[0-9]+)\s*)");
    std::string modulus;
    std::string comparison;
    std::string operand;
    if (!json.is_string() || !RE2::FullMatch(json.get<std::string>(), constraintRegex, &modulus, &comparison, &operand))
        throw Error(R"({} is not a constraint. Write a string such as "4", ">=64" or "%64==0".)", dumpJson(json, -1));
    return {comparison.empty() ? "==" : comparison, parseInteger(operand), modulus.empty() ? 0 : parseInteger(modulus)};
}

void parseOperandConstraints(const Json& constraints, bool isOutput, ConfigRule& rule)
{
    for (const auto& entry : constraints.items()) {
        rejectUnknownKeys(entry.value(), {"rank", "type", "dims"}, "a constraint");
        OperandConstraint constraint{
            isOutput, parseInteger(entry.key()), {}, getOptional<std::string>(entry.value(), "type"), {}};
        if (entry.value().contains("rank"))
            constraint.rank = parseSizeConstraint(getMember(entry.value(), "rank"));
        for (const auto& dim : getMember(entry.value(), "dims").items())
            constraint.dims.emplace_back(parseInteger(dim.key()), parseSizeConstraint(dim.value()));
        rule.operandConstraints.push_back(std::move(constraint));
    }
}

std::optional<Device> parseRuleDevice(const Json& rewrite)
{
    std::string name = getOptional<std::string>(rewrite, "device").value_or("");
    std::ranges::transform(name, name.begin(),
                           [](unsigned char character) { return static_cast<char>(std::tolower(character)); });
    if (!name.empty() && name != "cpu" && name != "nnpa")
        throw Error(R"("{}" is not a device. Use "cpu", "nnpa" or "".)", name);
    return parseDevice(name);
}

ConfigRule parseRule(const Json& json, bool isCurrentSchema)
{
    const Json& match = isCurrentSchema ? getMember(getMember(json, "pattern"), "match") : json;
    const Json& rewrite = isCurrentSchema ? getMember(getMember(json, "pattern"), "rewrite") : json;
    ConfigRule rule;
    rule.typePattern = NamePattern(getRequired<std::string>(match, "node_type"));
    if (isCurrentSchema) {
        rejectUnknownKeys(match, {"node_type", "onnx_node_name", "inputs", "outputs"}, R"("match")");
        rejectUnknownKeys(rewrite, {"device", "quantize"}, R"("rewrite")");
        rule.namePattern = NamePattern(getOptional<std::string>(match, "onnx_node_name").value_or(".*"));
        rule.isQuantized = getOptional<bool>(rewrite, "quantize").value_or(false);
        parseOperandConstraints(getMember(match, "inputs"), false, rule);
        parseOperandConstraints(getMember(match, "outputs"), true, rule);
    } else {
        rule.namePattern = NamePattern(getRequired<std::string>(match, "onnx_node_name"));
        getRequired<std::string>(rewrite, "device");
    }
    rule.device = parseRuleDevice(rewrite);
    return rule;
}

} // namespace

bool SizeConstraint::isSatisfiedBy(std::int64_t size) const
{
    const std::int64_t comparedValue = modulus == 0 ? size : size % modulus;
    if (comparison == "!=")
        return comparedValue != operand;
    return (comparison.contains('=') && comparedValue == operand) ||
           (comparison.contains('<') && comparedValue < operand) ||
           (comparison.contains('>') && comparedValue > operand);
}

bool OperandConstraint::isSatisfiedBy(const std::vector<TensorType>& operands) const
{
    const TensorType* operand = findElement(operands, operandIndex);
    if (!operand || !operand->shape || (rank && !rank->isSatisfiedBy(std::ssize(*operand->shape))) ||
        (type && *type != getMlirTypeName(operand->dtype)))
        return false;
    return std::ranges::all_of(dims, [&](const auto& constraint) {
        const std::int64_t* size = findElement(*operand->shape, constraint.first);
        return size && constraint.second.isSatisfiedBy(*size);
    });
}

Config parseConfig(const std::string& text)
{
    const Json document = parseJson(text, JsonStringEncoding::Lossy);
    const bool isCurrentSchema =
        document.contains(kCurrentRulesKey) &&
        (!getMember(document, kCurrentRulesKey).empty() || !document.contains(kLegacyRulesKey));
    const std::string_view key = isCurrentSchema ? kCurrentRulesKey : kLegacyRulesKey;
    if (!getMember(document, key).is_array())
        throw Error(R"(the config has no list of rules under "{}" or "{}".)", kCurrentRulesKey, kLegacyRulesKey);

    Config config{
        key,
        {},
        getOptional<std::vector<std::string>>(document, "compile_options").value_or(std::vector<std::string>())};
    for (const Json& json : getMember(document, key)) {
        try {
            config.rules.push_back(parseRule(json, isCurrentSchema));
        } catch (const Error& error) {
            throw Error("in the rule on line {}, {}", findRuleLine(text, config, config.rules.size()), error.what());
        }
    }
    return config;
}

int findRuleLine(const std::string& text, const Config& config, std::size_t ruleIndex)
{
    std::istringstream stream(text);
    bool isInRules = false;
    std::size_t ruleCount = 0;
    std::ptrdiff_t ruleOffset = 0;
    const auto handleParseEvent = [&](int depth, Json::parse_event_t event, const Json& parsedValue) {
        using enum Json::parse_event_t;
        if (depth == 1 && event == key) {
            isInRules = parsedValue == config.rulesKey;
            ruleCount = 0;
        }
        if (depth == 2 && isInRules && (event == object_start || event == array_start || event == value) &&
            ruleCount++ == ruleIndex)
            ruleOffset = stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
        // Discard each parsed rule: with a callback, the JSON parser scans the enclosing array after each element.
        return depth != 2 || event != object_end;
    };
    std::ignore = Json::parse(stream, handleParseEvent);
    return 1 + static_cast<int>(std::count(text.begin(), text.begin() + ruleOffset, '\n'));
}

} // namespace placelens::ibm_z
