#include "app/gui/session/job_queue.h"

#include "app/gui/style/formatting.h"
#include "core/base/error.h"

#include <QDeadlineTimer>

namespace placelens::gui {

Job::~Job()
{
    if (m_isPending)
        *m_isPending = false;
}

Job& Job::operator=(Job&& other) noexcept
{
    const Job previousJob(std::move(*this));
    m_isPending = std::move(other.m_isPending);
    return *this;
}

JobQueue::JobQueue()
{
    m_threadPool.setMaxThreadCount(1);
    m_threadPool.setExpiryTimeout(-1);
}

Job JobQueue::submit(Task task, FailureHandler onFailure)
{
    Job job;
    job.m_isPending = std::make_shared<std::atomic<bool>>(true);
    m_threadPool.start([this, task = std::move(task), onFailure = std::move(onFailure), isPending = job.m_isPending] {
        if (!*isPending)
            return;
        QMetaObject::invokeMethod(this, [isPending, continuation = executeTask(task, onFailure, isPending)] {
            if (isPending->exchange(false))
                continuation();
        });
    });
    return job;
}

JobQueue::Continuation JobQueue::executeTask(const Task& task, const FailureHandler& onFailure,
                                             const std::shared_ptr<std::atomic<bool>>& isPending)
{
    constexpr std::chrono::milliseconds kProgressInterval(50);
    QDeadlineTimer progressDeadline(kProgressInterval);
    const auto reportProgress = [&](std::string_view stage, double fraction) {
        if (!*isPending)
            throw CancelledError();
        if (!progressDeadline.hasExpired())
            return;
        progressDeadline.setRemainingTime(kProgressInterval);
        QMetaObject::invokeMethod(this, [this, isPending, text = toDisplayText(stage), fraction] {
            if (*isPending)
                Q_EMIT progressChanged(text, fraction);
        });
    };
    try {
        return task(reportProgress);
    } catch (const std::exception& error) {
        return [onFailure, message = QString::fromStdString(describeException(error))] { onFailure(message); };
    }
}

void JobQueue::releaseAsync(std::shared_ptr<const void> value)
{
    m_threadPool.start([value = std::move(value)] mutable { value.reset(); });
}

} // namespace placelens::gui
