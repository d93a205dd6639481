#pragma once

#include "app/service/worker_connection.h"
#include "core/base/files.h"
#include "tests/support/command_line.h"
#include "tests/support/models.h"
#include "tests/support/ssh_server.h"

#include <gmock/gmock.h>

#include <chrono>
#include <functional>
#include <thread>
#include <utility>

namespace placelens::test {

/// Returns whether `condition` becomes true within a minute.
inline bool waitUntil(const std::function<bool()>& condition)
{
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline)
            return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return true;
}

/// A run on an emulated target, which needs no calibration.
inline worker::Job makeRunJob(const std::string& model, const std::string& host, int repeatCount = 1)
{
    return {worker::Task::Run, {.model = model, .target = "z17", .run = {.repeatCount = repeatCount}, .host = host}};
}

inline std::filesystem::path writeReluModel()
{
    return writeModel("g (float[4] x) => (float[4] y) { y = Relu(x) }");
}

/// Returns a ProgressCallback that calls `action` once, in the first stage that starts with `stagePrefix`.
inline ProgressCallback callAtStage(const std::string& stagePrefix, std::function<void()> action)
{
    return [stagePrefix, pendingAction = std::move(action)](std::string_view stage, double /*fraction*/) mutable {
        if (pendingAction && stage.starts_with(stagePrefix))
            std::exchange(pendingAction, {})();
    };
}

class RemoteTest : public testing::Test
{
public:
    ProcessResult runOnHost(std::vector<std::string> arguments) const
    {
        arguments.append_range(std::vector<std::string>{"--host", server.getDestination()});
        return runPlacelens(std::move(arguments));
    }

    /// Lasts until it is interrupted.
    worker::Job makeLongJob() const
    {
        worker::Job job = makeRunJob("sample:encoder", server.getDestination(), 1'000'000);
        job.request.dims = {{"batch", 1}, {"seq", 4}};
        return job;
    }

    /// Puts the shell script `body` first on the host's PATH.
    void writeRemoteScript(const std::string& name, const std::string& body) const
    {
        const std::filesystem::path path = server.getDirectory() / "bin" / name;
        std::filesystem::remove(path);
        writeFileAtomically(path, "#!/bin/sh\n" + body + '\n');
        std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    }

    std::filesystem::path getRemoteCache() const { return server.getDirectory() / "home/.cache/placelens/remote"; }

    bool waitForRemoteExit() const
    {
        return waitUntil([&] { return server.listRemoteProcesses().empty(); });
    }

    SshServer server;
    worker::Connection connection;
};

} // namespace placelens::test
