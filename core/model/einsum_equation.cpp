#include "core/model/einsum_equation.h"

#include "core/base/text.h"

#include <algorithm>
#include <ranges>

namespace placelens {

EinsumEquation parseEinsumEquation(const Node& node)
{
    std::string text = node.attributes.getString("equation", "");
    std::erase(text, ' ');
    const std::size_t arrowOffset = text.find("->");
    const std::string inputText = text.substr(0, arrowOffset);

    EinsumEquation equation;
    for (const std::string_view term : splitAndTrim(inputText, ','))
        equation.inputTerms.emplace_back(term);
    std::string& labels = equation.outputLabels;
    if (arrowOffset == std::string::npos) {
        for (const char label : equation.inputTerms | std::views::join) {
            if (label == '.' || std::ranges::count(inputText, label) == 1)
                labels += label;
        }
        std::ranges::sort(labels);
    } else {
        labels = text.substr(arrowOffset + 2);
    }
    labels.erase(std::ranges::unique(labels).begin(), labels.end());
    return equation;
}

} // namespace placelens
