#include "app/cli/completion.h"

#include "app/service/catalog.h"
#include "app/service/provider_registry.h"
#include "core/base/text.h"

#include <CLI/CLI.hpp>

#include <algorithm>

namespace placelens::cli {
namespace {

using Words = std::vector<std::string>;

template <typename Range, typename GetName>
Words collectNames(const Range& range, const GetName& getName)
{
    Words names;
    for (const auto& element : range)
        names.emplace_back(std::invoke(getName, element));
    return names;
}

Words listOptionValues(const CLI::Option& option)
{
    if (option.check_lname("target"))
        return collectNames(listTargets(), &TargetSummary::name);
    if (option.check_lname("policy"))
        return collectNames(listPolicies(), [](const PolicyInfo& info) { return toString(info.policy); });
    for (const OptionSpec& spec : listOptionSpecs()) {
        if (spec.listChoices && option.check_name(std::string(spec.flag)))
            return spec.listChoices();
    }
    const std::string typeName = option.get_type_name(); // With CLI::IsMember, "TEXT:{table,json}".
    const std::size_t braceIndex = typeName.find('{');
    if (braceIndex == std::string::npos)
        return {};
    return collectNames(
        splitAndTrim(std::string_view(typeName).substr(braceIndex + 1, typeName.find('}') - braceIndex - 1), ','),
        std::identity());
}

Words listCandidates(const CLI::App& program, std::span<const std::string> previousWords, const std::string& prefix)
{
    const CLI::App* command = previousWords.empty() ? &program : program.get_subcommand_no_throw(previousWords.front());
    if (!command)
        return {};
    if (!previousWords.empty() && previousWords.back().starts_with('-')) {
        const CLI::Option* option = command->get_option_no_throw(previousWords.back());
        if (option && option->get_items_expected_max() > 0)
            return listOptionValues(*option);
    }
    if (prefix.starts_with('-')) {
        Words names;
        for (const CLI::Option* option : command->get_options())
            names.append_range(collectNames(option->get_lnames(), [](const std::string& name) { return "--" + name; }));
        return names;
    }
    if (command == &program)
        return collectNames(program.get_subcommands([](const CLI::App* app) { return !app->get_group().empty(); }),
                            &CLI::App::get_name);
    // Samples require the full prefix, because sample candidates would suppress completion of similar file names.
    return prefix.starts_with("sample:") ? collectNames(listSamples(), &SampleSummary::name) : Words();
}

} // namespace

std::vector<std::string> listCompletions(const CLI::App& program, std::span<const std::string> words)
{
    const std::string prefix = words.empty() ? "" : words.back();
    Words candidates = listCandidates(program, words.first(words.empty() ? 0 : words.size() - 1), prefix);
    std::erase_if(candidates, [&](const std::string& candidate) { return !candidate.starts_with(prefix); });
    return candidates;
}

} // namespace placelens::cli
