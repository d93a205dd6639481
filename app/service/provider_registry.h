#pragma once

#include "backends/runtime/provider_descriptor.h"

#include <list>

namespace placelens {

/// The built-in providers, followed by those that registerProvider() added. Elements keep their addresses.
const std::list<ProviderDescriptor>& getProviders();

/// Adds a provider that is not built in. Not thread-safe; must be called before any other use of the service.
void registerProvider(ProviderDescriptor descriptor);

/// Lists the CPU, then each accelerator that a provider declares, without duplicates.
std::vector<Device> listDevices();

/// Throws Error unless listDevices() includes `device`.
void requireKnownDevice(Device device);

/// Like parsePin, and throws Error for a device that no provider declares.
Pin parseCheckedPin(std::string_view text);

/// Like parseMemoryBudget, and throws Error for a device that no provider declares.
MemoryBudget parseCheckedMemoryBudget(std::string_view text);

bool hasDedicatedMemory(Device device);

/// Lists kCommonPolicies, followed by the policies of each provider.
std::vector<PolicyInfo> listPolicies();

/// Throws Error unless listPolicies() has a policy called `name`.
Policy parsePolicy(std::string_view name);

/// The options of all providers, which are the valid keys of Request::providerOptions.
std::vector<OptionSpec> listOptionSpecs();

ProviderOptions removeTargetSpecificOptions(ProviderOptions options);

const ReferenceRuntime& getReferenceRuntime();

std::vector<const ExternalRuntime*> listExternalRuntimes();

/// Throws Error unless listExternalRuntimes() has a runtime called `name`.
const ExternalRuntime& getExternalRuntime(std::string_view name);

/// Formats `row.providerDetails`.
std::vector<DetailField> describeProviderDetails(const OpRow& row);

/// Describes the accelerators on this machine, one paragraph per provider.
std::string describeLocalDevices();

/// Formats the settings that measured times depend on, for comparison with Measurements::conditions.
std::string formatMeasurementConditions(const std::string& fingerprint, const std::string& targetName,
                                        const DimBindings& dims, const Request& request, bool isLocalTarget);

/// The suffix of formatMeasurementConditions() for a local target on `host`. Empty if `host` is empty.
std::string formatHostCondition(const std::string& host);

/// The times of `report`, for Request::measurements. Throws Error unless they were measured on the target.
Measurements extractMeasurements(const Report& report);

} // namespace placelens
