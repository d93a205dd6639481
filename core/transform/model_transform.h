#pragma once

#include "core/model/model.h"
#include "core/transform/node_map.h"

#include <memory>
#include <span>
#include <string>

namespace placelens {

struct TransformResult
{
    std::shared_ptr<const Model> model;
    NodeMap nodeMap; // From the nodes of the transform's input to the nodes of `model`.
};

/// A rewrite of a model. Implementations build their result with a ModelEditor.
class ModelTransform
{
public:
    virtual ~ModelTransform() = default;

    /// An identifier for messages, such as "addressable-names".
    virtual std::string getName() const = 0;

    /// Returns a model that is derived from `model`, and modifies neither `model` nor its files. A transform that needs
    /// shapes or constants binds `model`; its result must hold for every size of the symbolic dimensions.
    virtual TransformResult apply(const std::shared_ptr<const Model>& model) const = 0;
};

/// Applies each of `transforms` to the result of the previous one, and composes their node maps. An Error names the
/// transform that threw it.
TransformResult applyTransforms(const std::shared_ptr<const Model>& model,
                                std::span<const ModelTransform* const> transforms);

} // namespace placelens
