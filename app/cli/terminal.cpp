#include "app/cli/terminal.h"

#include "app/service/remote/ssh.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/log_file.h"
#include "core/base/text.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <system_error>

namespace placelens::cli {

using namespace std::chrono_literals;

namespace {

constexpr std::string_view kEraseLine = "\r\033[K";

std::atomic<bool> isProgressOnTerminal;
std::atomic<bool> areFatalSignalsPropagated;
std::mutex progressMutex; // Serializes the output of the progress line and of log lines, and guards `progressText`.
std::string progressText;

/// Async-signal-safe, unlike stdio.
void writeToStandardError(std::string_view text)
{
    std::ignore = ::write(STDERR_FILENO, text.data(), text.size());
}

void cleanUpBeforeExit()
{
    removePendingTemporaryFile();
    if (isProgressOnTerminal)
        writeToStandardError(kEraseLine);
}

/// Handles a fatal signal from a kernel, a library or a driver that validation did not prevent.
[[noreturn]] void handleFatalSignal(int signalNumber)
{
    cleanUpBeforeExit();
    std::string_view message;
    if (signalNumber == SIGFPE)
        message = "placelens: an integer division in the model overflowed, or divided by zero.\n";
    else if (signalNumber == SIGBUS)
        message = "placelens: a file was truncated or became unreadable while it was in use.\n";
    else if (!areFatalSignalsPropagated)
        message = "placelens: internal error in a kernel, a library or a driver. Please report it with the model.\n";
    writeToStandardError(message);
    writeToLogFileFromSignalHandler(message);
    if (areFatalSignalsPropagated) {
        sigset_t signals;
        ::sigemptyset(&signals);
        ::pthread_sigmask(SIG_SETMASK, &signals, nullptr);
        std::signal(signalNumber, SIG_DFL);
        std::raise(signalNumber);
    }
    std::_Exit(EXIT_FAILURE);
}

void handleTerminationSignal(int signalNumber)
{
    cleanUpBeforeExit();
    // Re-raises the signal, because a shell aborts a loop only if its child is terminated by the signal.
    std::signal(signalNumber, SIG_DFL);
    std::raise(signalNumber);
}

} // namespace

void installSignalHandlers()
{
    for (const int signalNumber : {SIGINT, SIGTERM, SIGHUP}) {
        if (std::signal(signalNumber, handleTerminationSignal) == SIG_IGN) // Ignored by the parent, as under nohup.
            std::signal(signalNumber, SIG_IGN);
    }
    for (const int signalNumber : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV})
        std::signal(signalNumber, handleFatalSignal);
    std::set_terminate([] { handleFatalSignal(SIGABRT); });
    std::signal(SIGXFSZ, SIG_IGN); // Exceeding the file size limit then causes a write error, as a full disk does.
}

void propagateFatalSignals()
{
    areFatalSignalsPropagated = true;
}

bool askForConfirmation(std::string_view question)
{
    if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDERR_FILENO) == 0)
        return false;
    fmt::print(stderr, "{} [y/N] ", escapeUnprintable(question));
    std::string answer;
    std::getline(std::cin, answer);
    return answer.starts_with('y') || answer.starts_with('Y');
}

void printResult(std::string_view text)
{
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
        throw Error("cannot write to standard output: {}.", std::generic_category().message(errno));
}

void printMessage(std::string_view message)
{
    std::string line;
    for (const std::string_view messageLine : splitAndTrim(message, '\n'))
        line += messageLine.empty() ? "" : ' ' + escapeUnprintable(messageLine);
    fmt::print(stderr, "placelens:{}\n", line);
}

void printSlowdownMessage(std::string_view baseline, std::string_view candidate, double threshold)
{
    printMessage(fmt::format("{} is slower than {} by more than {:g}%.", candidate, baseline, 100 * threshold));
}

void printLogLine(std::string_view line)
{
    const std::scoped_lock lock(progressMutex);
    if (isProgressOnTerminal)
        writeToStandardError(fmt::format("{}{}{}", kEraseLine, line, progressText));
    else
        writeToStandardError(line);
}

ProgressLine::ProgressLine()
    : m_isTerminal(::isatty(STDERR_FILENO) != 0)
    , m_nextUpdateTime(std::chrono::steady_clock::now() + (m_isTerminal ? 300ms : 2000ms))
{}

void ProgressLine::operator()(std::string_view stage, double fraction)
{
    if (m_isTerminal && stage.starts_with(worker::kLoginStagePrefix)) {
        clear(); // The line would overwrite a prompt of ssh.
        return;
    }
    const auto now = std::chrono::steady_clock::now();
    const bool isNewStage = m_isShown && stage != m_stage;
    if (now < m_nextUpdateTime && !isNewStage)
        return;
    m_nextUpdateTime = now + (m_isTerminal ? 100ms : 10000ms);
    m_stage = stage;
    m_isShown = true;
    const std::scoped_lock lock(progressMutex);
    isProgressOnTerminal = m_isTerminal;
    progressText =
        fraction > 0 ? fmt::format("{}: {:.0f}%", escapeUnprintable(stage), 100 * fraction) : escapeUnprintable(stage);
    fmt::print(stderr, "{}", m_isTerminal ? std::string(kEraseLine) + progressText : progressText + '\n');
}

void ProgressLine::clear()
{
    m_isShown = false;
    const std::scoped_lock lock(progressMutex);
    if (isProgressOnTerminal.exchange(false))
        std::fwrite(kEraseLine.data(), 1, kEraseLine.size(), stderr);
}

} // namespace placelens::cli
