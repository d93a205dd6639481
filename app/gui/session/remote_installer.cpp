#include "app/gui/session/remote_installer.h"

#include "app/gui/style/formatting.h"
#include "app/service/worker_connection.h"

#include <future>

namespace placelens::gui {

JobQueue::Task RemoteInstaller::wrapTask(const std::string& host, JobQueue::Task task)
{
    return [this, host, task = std::move(task)](const ProgressCallback& progress) {
        try {
            return task(progress);
        } catch (const worker::MissingRemoteProgramError& error) {
            if (!waitForConsent(host, QString::fromUtf8(error.what()), progress))
                throw;
        }
        worker::installRemoteProgram(host, progress);
        return task(progress);
    };
}

bool RemoteInstaller::waitForConsent(const std::string& host, const QString& cause, const ProgressCallback& progress)
{
    const auto promise = std::make_shared<std::promise<bool>>();
    std::future<bool> answer = promise->get_future();
    Q_EMIT installOffered(toDisplayText(host), cause, [promise](bool isAccepted) { promise->set_value(isAccepted); });
    while (answer.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
        progress("Waiting for your answer", 0); // Throws if the job is cancelled.
    return answer.get();
}

} // namespace placelens::gui
