#include "app/service/remote/session.h"

#include "app/service/remote/exit_messages.h"
#include "app/service/remote/heartbeat.h"
#include "app/service/remote/program_copy.h"
#include "app/service/worker_connection.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/base/log_file.h"
#include "core/base/text.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace placelens::worker {
namespace {

constexpr std::string_view kStartStage = "Starting the worker";
constexpr std::string_view kNoProgramMarker = "placelens-no-program\n";
constexpr std::string_view kNoCopyMarker = "placelens-no-copy\n";

/// Runs the `placelens` on the PATH if its hello has our protocol version. Otherwise reads the ID of a copy, and runs
/// that. The shell stays the worker's parent, because ssh does not report a signal.
std::string makeWorkerScript()
{
    return fmt::format(R"(serve() {{ case $("$1" worker </dev/null 2>/dev/null) in *protocol_version?:{},*) )"
                       R"({}={} "$1" worker --verbose; exit;; esac; }}; serve placelens; echo {}; read -r id || exit; )"
                       R"(touch -c "$cache/programs/$id"; serve "$cache/programs/$id/placelens"; echo {})",
                       kProtocolVersion, kHeartbeatTimeoutVariable, getSshTimeout().count(),
                       trimWhitespace(kNoProgramMarker), trimWhitespace(kNoCopyMarker));
}

std::unique_ptr<Subprocess> startLocalWorker()
{
    const std::string program = getExecutableDirectory() / "placelens";
    if (::access(program.c_str(), X_OK) != 0)
        throw Error("cannot start {}: {}. Reinstall PlaceLens.", program, std::generic_category().message(errno));
    std::vector<std::string> arguments{program, "worker"};
    if (!std::getenv(kSharedLogVariable)) // Otherwise the worker writes to our log itself.
        arguments.emplace_back("--verbose");
    return std::make_unique<Subprocess>(std::move(arguments), Subprocess::TerminalAccess::Inherited);
}

} // namespace

Session::Session(const Request& request, const ProgressCallback& progress)
    : m_request{.runtime = request.runtime, .host = request.host}
{
    if (request.host.empty())
        m_localProcess = startLocalWorker();
    else
        startRemoteWorker(progress);
}

bool Session::supportsRequest(const Request& request)
{
    if (request.host != m_request.host || request.runtime != m_request.runtime)
        return false;
    std::ignore = m_client.receiveBytes(getProcess().exchangeBytes({}));
    return !getProcess().getWaitStatus() && (!m_remoteScript || getProcess().getIdleTime() < getSshTimeout());
}

Reply Session::executeJob(const Job& job, const ProgressCallback& progress)
{
    getProcess().queueInput(m_client.startJob(job));
    return waitForReply({std::string(kStartStage)}, progress, {});
}

Json Session::executeFileRequest(Json request, const ProgressReply& stage, const ProgressCallback& progress,
                                 const DataCallback& receiveData)
{
    getProcess().queueInput(m_client.startFileRequest(std::move(request)));
    const Reply reply = waitForReply(stage, progress, receiveData);
    if (const auto* result = std::get_if<ResultReply>(&reply))
        return parseJson(result->jsonText);
    const auto* errorReply = std::get_if<ErrorReply>(&reply);
    throw Error("{} failed: {}", stage.stage, errorReply ? errorReply->message : "the reply has the wrong type.");
}

void Session::sendData(std::string_view bytes, const ProgressReply& stage, const ProgressCallback& progress)
{
    getProcess().queueInput(encodeDataLine(bytes));
    while (getProcess().hasQueuedInput()) {
        progress(stage.stage, stage.fraction);
        std::ignore = m_client.receiveBytes(getProcess().exchangeBytes());
        checkWorker(stage.stage);
    }
}

void Session::startRemoteWorker(const ProgressCallback& progress)
{
    m_remoteScript = std::make_unique<RemoteScript>(m_request.host, makeWorkerScript(), progress);
    m_remoteScript->start();
    std::string output;
    while (true) {
        progress(kStartStage, 0);
        const std::string bytes = getProcess().exchangeBytes();
        std::ignore = m_client.receiveBytes(bytes);
        if (m_client.hasReceivedHello())
            break;
        output += bytes;
        if (output.contains(kNoCopyMarker))
            throw MissingRemoteProgramError(
                "{} has no `placelens` with protocol version {} (PlaceLens {}) on its PATH.", m_request.host,
                kProtocolVersion, PLACELENS_VERSION);
        checkWorker(kStartStage);
        if (output.contains(kNoProgramMarker)) {
            output.clear();
            m_remoteScript->requireSamePlatform();
            getProcess().queueInput(computeProgramId(progress) + '\n');
        }
    }
    getProcess().startHeartbeat(getHeartbeatInterval(getSshTimeout()));
}

Reply Session::waitForReply(ProgressReply stage, const ProgressCallback& progress, const DataCallback& receiveData)
{
    while (true) {
        progress(stage.stage, stage.fraction);
        for (const std::string& line : m_client.receiveBytes(getProcess().exchangeBytes())) {
            if (isDataLine(line)) {
                if (receiveData)
                    receiveData(decodeDataLine(line));
                continue;
            }
            Reply reply = decodeReply(line);
            if (!std::holds_alternative<ProgressReply>(reply))
                return reply;
            stage = std::get<ProgressReply>(std::move(reply));
            progress(stage.stage, stage.fraction);
        }
        checkWorker(stage.stage);
    }
}

void Session::checkWorker(std::string_view stage)
{
    if (m_remoteScript)
        m_remoteScript->checkConnection();
    if (const std::optional<int> status = getProcess().getWaitStatus())
        throw Error("{}", describeWorkerExit(m_request, stage, *status, getProcess().getErrorOutput()));
}

} // namespace placelens::worker
