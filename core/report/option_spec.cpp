#include "core/report/option_spec.h"

#include "core/base/error.h"

#include <array>

namespace placelens {

const Property& OptionSpec::getValue(const ProviderOptions& options) const
{
    const auto it = options.find(key);
    return it == options.end() ? defaultValue : it->second;
}

void OptionSpec::setValue(ProviderOptions& options, Property value) const
{
    constexpr std::array kTypeNames{"null", "a boolean", "an integer", "a number", "a string"};
    if (value.index() != defaultValue.index())
        throw Error(R"(the option "{}" is {}; expected {}.)", key, kTypeNames.at(value.index()),
                    kTypeNames.at(defaultValue.index()));
    if (const auto* number = std::get_if<std::int64_t>(&value); number && (*number < 0 || *number > maxValue))
        throw Error(R"(the option "{}" is {}; expected 0 to {}.)", key, *number, maxValue);

    if (value == defaultValue) {
        options.erase(std::string(key));
        return;
    }
    if (const auto* text = std::get_if<std::string>(&value); text && validateText)
        validateText(*text);
    options[std::string(key)] = std::move(value);
}

} // namespace placelens
