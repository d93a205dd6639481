#include "core/transform/addressable_names.h"

#include "core/model/node_names.h"
#include "core/transform/model_editor.h"

#include <utility>

namespace placelens {

TransformResult AddressableNamesTransform::apply(const std::shared_ptr<const Model>& model) const
{
    ModelEditor editor(*model);
    for (NodeId node = 0; const std::string& name : makeAddressableNames(*model))
        editor.getMutableNode(node++).set_name(name);
    return std::move(editor).buildResult();
}

} // namespace placelens
