#include "app/service/builtin_providers.h"

#include "backends/cpu/cpu_provider.h"
#include "backends/gpu_model/gpu_model_provider.h"
#include "backends/ibm_z/ibm_z_provider.h"
#include "backends/onnxruntime/ort_provider.h"
#include "backends/opencl/opencl_provider.h"

namespace placelens {

std::list<ProviderDescriptor> makeBuiltinProviders()
{
    std::list<ProviderDescriptor> providers;
    providers.push_back(cpu::makeProviderDescriptor());
    providers.push_back(opencl::makeProviderDescriptor());
    providers.push_back(gpu_model::makeProviderDescriptor());
    providers.push_back(ibm_z::makeProviderDescriptor());
    providers.push_back(ort::makeProviderDescriptor());
    return providers;
}

} // namespace placelens
