#pragma once

#include "core/transform/model_editor.h"

#include <filesystem>
#include <functional>
#include <utility>

namespace placelens::test {

/// A transform whose edits are given by a function.
class CallbackTransform : public ModelTransform
{
public:
    explicit CallbackTransform(std::function<void(ModelEditor&)> editModel)
        : m_editModel(std::move(editModel))
    {}

    std::string getName() const override { return "callback"; }
    TransformResult apply(const std::shared_ptr<const Model>& model) const override;

private:
    std::function<void(ModelEditor&)> m_editModel;
};

/// Parses a node in ONNX's text syntax, as in "[fc] y = MatMul(x, w)".
onnx::NodeProto parseNodeProto(const std::string& text);

/// Writes a model with the input x of type float[batch,64], in a new directory. The weight w is in the external data
/// file weights.bin, and the weight v is in the model file. Its nodes are:
///   0 /fc/Gemm   1 /fc/Identity   2 /act/Neg   3 /act/Neg_1   4 /act/Relu   5 /head/MatMul   6 an unnamed Tanh
std::filesystem::path writeTransformInputModel();

/// For writeTransformInputModel(): splits the Gemm, removes the Identity, and inserts a multiplication by a new
/// initializer of 1. The nodes become:
///   0 /fc/MatMul   1 /fc/Add   2 /act/Neg   3 /act/Neg_1   4 /act/Relu   5 /act/Mul   6 /head/MatMul   7 Tanh
CallbackTransform makeSplitTransform();

/// For the result of makeSplitTransform(): merges the two Negs and the Relu into the node /act/Merged at index 2.
CallbackTransform makeMergeTransform();

std::shared_ptr<const Graph> bindModel(std::shared_ptr<const Model> model, const DimBindings& dims = {});

} // namespace placelens::test
