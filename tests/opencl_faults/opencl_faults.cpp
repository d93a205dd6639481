// An LD_PRELOAD library that makes an OpenCL device report itself as a GPU, with the faults that OPENCL_FAULTS names.

#define CL_TARGET_OPENCL_VERSION 120 // NOLINT(modernize-macro-to-enum): OpenCL's headers read it.
#include <CL/cl.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#define CALL_LOADER(function, ...) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))(__VA_ARGS__)

namespace {

bool hasFault(std::string_view name)
{
    const char* faults = std::getenv("OPENCL_FAULTS");
    return faults && std::string_view(faults).contains(name);
}

bool isKernelEvent(cl_event event)
{
    cl_command_type type = 0;
    clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, nullptr);
    return type == CL_COMMAND_NDRANGE_KERNEL;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value, size_t* resultSize)
{
    const cl_int status = CALL_LOADER(clGetDeviceInfo, device, name, size, value, resultSize);
    if (value && name == CL_DEVICE_TYPE)
        *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
    if (value && name == CL_DEVICE_VENDOR) // Otherwise the CPU's vendor would select the tuning target.
        std::fill_n(static_cast<char*>(value), size - 1, '?');
    return status;
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint deviceCount, const cl_device_id* devices,
                           void (*notify)(const char*, const void*, size_t, void*), void* userData, cl_int* status)
{
    if (!hasFault("no-context"))
        return CALL_LOADER(clCreateContext, properties, deviceCount, devices, notify, userData, status);
    *status = CL_DEVICE_NOT_AVAILABLE;
    return nullptr;
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t size, void* value, size_t* resultSize)
{
    if (hasFault("no-timestamps"))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    const cl_int status = CALL_LOADER(clGetEventProfilingInfo, event, name, size, value, resultSize);
    if (hasFault("zero-timestamps") || (hasFault("untimed-kernels") && isKernelEvent(event)))
        *static_cast<cl_ulong*>(value) = 0;
    if (hasFault("constant-timestamps"))
        *static_cast<cl_ulong*>(value) = name - CL_PROFILING_COMMAND_QUEUED;
    return status;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name, size_t size,
                                void* value, size_t* resultSize)
{
    const cl_int status = CALL_LOADER(clGetKernelWorkGroupInfo, kernel, device, name, size, value, resultSize);
    if (name == CL_KERNEL_WORK_GROUP_SIZE && hasFault("group-limit-20"))
        *static_cast<size_t*>(value) = 20;
    return status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
                              const size_t* globalSize, const size_t* groupSize, cl_uint waitCount,
                              const cl_event* waitList, cl_event* event)
{
    if (hasFault("group-limit-20") && groupSize[0] > 20)
        return CL_INVALID_WORK_GROUP_SIZE;
    if (hasFault("launch-fails-above-64") && groupSize[0] > 64)
        return CL_OUT_OF_RESOURCES;
    return CALL_LOADER(clEnqueueNDRangeKernel, queue, kernel, rank, offset, globalSize, groupSize, waitCount, waitList,
                       event);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
