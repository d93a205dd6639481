#pragma once

#include "core/model/tensor.h"

#include <filesystem>
#include <functional>
#include <set>
#include <span>

namespace placelens {

/// A tensor in a .npy or .pb file, or in a member of an .npz file.
struct StoredTensor
{
    std::filesystem::path path; // The file that holds the tensor.
    std::string location;       // The path for messages, such as "inputs/x.npy" or "inputs/all.npz['x']".
    std::string stem;           // The file or member name without its extension.
    std::string embeddedName;   // A TensorProto's name, or an .npz key. May be empty.
    std::function<Tensor()> load;
    /// Set only for an .npy file: a TensorProto has no header, and the CRC-32 of an .npz member covers its data too.
    std::function<TensorType()> readHeader;

    TensorType readType() const { return readHeader ? readHeader() : load().getType(); }
};

/// Finds one tensor for each of `inputNames` in `path`, which is a directory or a tensor file. Throws Error if an input
/// has no match or several, or if a tensor's name is in `constantInputNames`.
std::vector<StoredTensor> matchInputFiles(std::span<const std::string> inputNames, const std::filesystem::path& path,
                                          const std::set<std::string>& constantInputNames = {});

} // namespace placelens
