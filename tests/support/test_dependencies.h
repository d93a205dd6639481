#pragma once

#include <filesystem>
#include <string>

namespace placelens::test {

/// The conda prefix with OpenSSH and lavapipe. Throws Error unless `./dev test` has installed it.
std::filesystem::path getTestEnvironmentPrefix();

/// Sets the environment variables with which subprocesses run WebGPU on lavapipe. Returns the path of the plugin.
std::string enableWebGpu();

} // namespace placelens::test
