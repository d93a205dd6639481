#pragma once

#include "core/base/progress.h"

#include <QObject>
#include <QThreadPool>

#include <atomic>
#include <functional>
#include <memory>

namespace placelens::gui {

/// Handle to a submitted task. Destroying or reassigning the handle cancels the task, so stale results never reach a
/// view.
class Job
{
public:
    Job() = default;
    ~Job();
    Job(Job&&) = default;
    Job& operator=(Job&& other) noexcept;

    bool isPending() const { return m_isPending && *m_isPending; }

private:
    friend class JobQueue;
    std::shared_ptr<std::atomic<bool>> m_isPending;
};

/// Executes tasks in FIFO order on one background thread.
class JobQueue : public QObject
{
    Q_OBJECT

public:
    /// Invoked on the thread that owns the JobQueue (the GUI thread).
    using Continuation = std::function<void()>;
    using Task = std::function<Continuation(const ProgressCallback&)>;
    using FailureHandler = std::function<void(const QString& message)>;

    JobQueue();

    [[nodiscard]] Job submit(Task task, FailureHandler onFailure);

    /// Releases `value` on the background thread, so that a slow destructor does not block the GUI thread.
    void releaseAsync(std::shared_ptr<const void> value);

Q_SIGNALS:
    void progressChanged(const QString& stage, double fraction);

private:
    Continuation executeTask(const Task& task, const FailureHandler& onFailure,
                             const std::shared_ptr<std::atomic<bool>>& isPending);

    QThreadPool m_threadPool;
};

} // namespace placelens::gui
