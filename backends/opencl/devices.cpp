#include "backends/opencl/devices.h"

#include "backends/opencl/api.h"
#include "backends/opencl/stopwatch.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/log.h"
#include "core/base/text.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>

namespace placelens::opencl {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSystemIcdDirectory = "/etc/OpenCL/vendors";

bool hasDriverPathOverride()
{
    return std::getenv("OCL_ICD_VENDORS") || std::getenv("OPENCL_VENDOR_PATH");
}

std::vector<fs::path> listIcdFiles(const fs::path& directory)
{
    std::vector<fs::path> icdFiles;
    std::error_code listError;
    for (const auto& entry : fs::directory_iterator(directory, listError)) {
        if (entry.path().extension() == ".icd")
            icdFiles.push_back(entry.path());
    }
    return icdFiles;
}

/// The ICD loader scans one directory, once, and the bundled loader would scan only its own. While the loader
/// initializes, OCL_ICD_VENDORS names a temporary directory with symlinks to the bundled and the system ICD files.
class ScopedIcdDirectory
{
public:
    ScopedIcdDirectory()
    {
        std::vector<fs::path> icdFiles = listIcdFiles(kSystemIcdDirectory);
        std::string directory = fs::temp_directory_path() / "placelens-drivers-XXXXXX";
        if (hasDriverPathOverride() || icdFiles.empty() || !mkdtemp(directory.data()))
            return;
        m_directory = directory;
        if (Dl_info loaderInfo{}; dladdr(dlsym(RTLD_DEFAULT, "clGetPlatformIDs"), &loaderInfo) != 0)
            icdFiles.append_range(listIcdFiles(fs::path(loaderInfo.dli_fname).parent_path() / "../etc/OpenCL/vendors"));
        for (std::size_t index = 0; index < icdFiles.size(); ++index)
            fs::create_symlink(fs::absolute(icdFiles[index]), m_directory / fmt::format("{}.icd", index));
        setenv("OCL_ICD_VENDORS", m_directory.c_str(), 1);
    }

    ~ScopedIcdDirectory()
    {
        if (m_directory.empty())
            return;
        unsetenv("OCL_ICD_VENDORS");
        std::error_code ignoredError;
        fs::remove_all(m_directory, ignoredError);
    }

    ScopedIcdDirectory(const ScopedIcdDirectory&) = delete;
    ScopedIcdDirectory& operator=(const ScopedIcdDirectory&) = delete;

private:
    fs::path m_directory;
};

/// Sort key: GPUs first, then non-CPU devices, then discrete devices, then by compute unit count.
auto computeDeviceRank(const cl::Device& device)
{
    const cl_device_type type = device.getInfo<CL_DEVICE_TYPE>();
    return std::tuple((type & CL_DEVICE_TYPE_GPU) != 0, (type & CL_DEVICE_TYPE_CPU) == 0,
                      device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_FALSE,
                      device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>());
}

/// The result is sorted by descending rank.
std::expected<std::vector<cl::Device>, std::string> findDevices()
{
    cl::vector<cl::Platform> platforms;
    try {
        const ScopedIcdDirectory icdDirectory;
        cl::Platform::get(&platforms);
    } catch (const cl::Error&) {
        return std::unexpected(
            hasDriverPathOverride()
                ? "OCL_ICD_VENDORS or OPENCL_VENDOR_PATH is set, and names no OpenCL driver that loads"
                : fmt::format("no OpenCL driver is installed in {}", kSystemIcdDirectory));
    }
    std::vector<cl::Device> usableDevices;
    for (const cl::Platform& platform : platforms) {
        try {
            cl::vector<cl::Device> devices;
            platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
            std::ranges::copy_if(devices, std::back_inserter(usableDevices), [](const cl::Device& device) {
                return device.getInfo<CL_DEVICE_AVAILABLE>() && device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>();
            });
        } catch (const cl::Error& error) {
            // A platform with no devices must not abort the enumeration of the other platforms.
            logDebug("Skipped an OpenCL platform: {}", describeError(error));
        }
    }
    if (usableDevices.empty())
        return std::unexpected("the OpenCL drivers report no usable device");
    std::ranges::stable_sort(usableDevices, std::greater(), computeDeviceRank);
    return usableDevices;
}

DeviceInfo queryDeviceInfo(const cl::Device& device)
{
    const cl_device_type type = device.getInfo<CL_DEVICE_TYPE>();
    const auto toInt64 = [](auto size) { return static_cast<std::int64_t>(size); };
    const std::size_t maxImageSize =
        device.getInfo<CL_DEVICE_IMAGE_SUPPORT>()
            ? std::min(device.getInfo<CL_DEVICE_IMAGE2D_MAX_WIDTH>(), device.getInfo<CL_DEVICE_IMAGE2D_MAX_HEIGHT>())
            : 0;
    return {.name = escapeUnprintable(trimWhitespace(device.getInfo<CL_DEVICE_NAME>())),
            .vendor = device.getInfo<CL_DEVICE_VENDOR>(),
            .driver = escapeUnprintable(
                fmt::format("{} {}", cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>(),
                            device.getInfo<CL_DRIVER_VERSION>())),
            .isGpu = (type & CL_DEVICE_TYPE_GPU) != 0,
            .limits = {toInt64(std::min(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(),
                                        device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>().front())),
                       toInt64(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()), toInt64(maxImageSize),
                       toInt64(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()), (type & CL_DEVICE_TYPE_CPU) != 0},
            .memoryBytes = toInt64(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>())};
}

Session openSession(const cl::Device& device)
{
    const cl::Context context(device);
    return {device, context, cl::CommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE)};
}

struct DeviceSelection
{
    cl::Device device;
    std::expected<DeviceInfo, std::string> info;
    std::vector<std::string> unusableGpus;
};

DeviceSelection selectDevice()
{
    const auto devices = findDevices();
    if (!devices) {
        logInfo("Found no OpenCL device: {}", devices.error());
        return {.info = std::unexpected(devices.error())};
    }
    std::vector<std::string> failures;
    std::vector<std::string> unusableGpus;
    for (const cl::Device& device : *devices) {
        DeviceInfo info{.name = "a device"};
        try {
            info = queryDeviceInfo(device);
            // The session is temporary, since a GPU in exclusive mode would otherwise reject the worker process's
            // context.
            info.hasEventTimestamps = hasEventTimestamps(openSession(device).queue);
            logInfo("Selected the OpenCL device {} out of {}: driver {}, memory {}", info.getLabel(), devices->size(),
                    info.driver, formatBytes(info.memoryBytes));
            return {device, info, unusableGpus};
        } catch (const cl::Error& error) {
            failures.push_back(fmt::format("{} refuses a context ({})", info.name, describeError(error)));
            logWarning("Skipped an OpenCL device: {}", failures.back());
            if (info.isGpu)
                unusableGpus.push_back(fmt::format("The GPU {}, and is not used.", failures.back()));
        }
    }
    return {{}, std::unexpected(fmt::to_string(fmt::join(failures, "; "))), unusableGpus};
}

const DeviceSelection& getDeviceSelection()
{
    // Leaked, since drivers may be unloaded before static destructors run.
    static const auto* selection = new DeviceSelection(selectDevice());
    return *selection;
}

bool hasUserDrivers()
{
    return hasDriverPathOverride() || !listIcdFiles(kSystemIcdDirectory).empty();
}

} // namespace

std::string DeviceInfo::getLabel() const
{
    return isGpu ? name : name + (limits.isCpu ? " (a CPU, not a GPU)" : " (not a GPU)");
}

const std::expected<DeviceInfo, std::string>& getBestDevice()
{
    return getDeviceSelection().info;
}

const DeviceInfo& requireDevice()
{
    if (!getBestDevice())
        throw Error("there is no OpenCL device: {}. Install your GPU's driver, or PoCL to try it on the CPU.",
                    getBestDevice().error());
    return *getBestDevice();
}

bool hasHardwareGpu()
{
    return hasUserDrivers() && getBestDevice() && getBestDevice()->isGpu;
}

std::vector<std::string> describeUnusableGpus()
{
    return hasUserDrivers() ? getDeviceSelection().unusableGpus : std::vector<std::string>();
}

std::string describeError(const cl::Error& error)
{
    static const std::map<cl_int, std::string> errorNames{
        {CL_DEVICE_NOT_AVAILABLE, "CL_DEVICE_NOT_AVAILABLE"},
        {CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"},
        {CL_INVALID_DEVICE, "CL_INVALID_DEVICE"},
        {CL_INVALID_WORK_GROUP_SIZE, "CL_INVALID_WORK_GROUP_SIZE"},
        {CL_MEM_OBJECT_ALLOCATION_FAILURE, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
        {CL_OUT_OF_HOST_MEMORY, "CL_OUT_OF_HOST_MEMORY"},
        {CL_OUT_OF_RESOURCES, "CL_OUT_OF_RESOURCES"}};
    const auto name = errorNames.find(error.err());
    return fmt::format("{} returned {}", error.what(),
                       name == errorNames.end() ? std::to_string(error.err()) : name->second);
}

Session& getSession()
{
    static Session* const instance = [] {
        requireDevice();
        return new Session(openSession(getDeviceSelection().device));
    }();
    return *instance;
}

} // namespace placelens::opencl
