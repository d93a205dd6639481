#pragma once

#include <boost/container/vector.hpp>

#include <iterator>

// The OpenCL C++ bindings copy a vector of an incomplete type. Since C++23, Clang rejects that for std::vector.
namespace cl {
using boost::container::vector;
using std::begin, std::end, std::prev; // NOLINT(misc-unused-using-decls): the bindings look these up in cl.
} // namespace cl

#define CL_HPP_NO_STD_VECTOR
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

namespace placelens::opencl {

/// The OpenCL context and in-order command queue of the device from getBestDevice().
struct Session
{
    cl::Device device;
    cl::Context context;
    cl::CommandQueue queue;
};

/// Throws Error if there is no OpenCL device.
Session& getSession();

/// Formats the failed call and its status code, for example "clCreateContext returned CL_OUT_OF_RESOURCES".
std::string describeError(const cl::Error& error);

/// Builds the program from a launch's `prelude` and `sourceName`, or loads it from the disk cache. Throws KernelFault
/// on a compile error.
cl::Program getOrBuildProgram(const std::string& prelude, const std::string& sourceName);

} // namespace placelens::opencl
