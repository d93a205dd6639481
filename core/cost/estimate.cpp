#include "core/cost/estimate.h"

#include "core/base/error.h"
#include "core/base/names.h"

namespace placelens {
namespace {

constexpr std::array<std::string_view, 5> kSourceNames = {"regression", "calibrated", "roofline", "stand-in",
                                                          "measured"};

} // namespace

std::string_view toString(EstimateSource source)
{
    return kSourceNames.at(std::to_underlying(source));
}

EstimateSource parseEstimateSource(std::string_view name)
{
    if (const auto source = findEnumByName<EstimateSource>(kSourceNames, name))
        return *source;
    throw Error("'{}' is not a valid estimate source.", name);
}

} // namespace placelens
