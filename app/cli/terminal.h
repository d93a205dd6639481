#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace placelens::cli {

/// Writes `text` to standard output. Throws Error if the write fails, as on a full disk.
void printResult(std::string_view text);

/// Writes `message` to standard error as one printable line, prefixed with the program name.
void printMessage(std::string_view message);

/// Reports that `candidate` is slower than `baseline` by more than the fraction `threshold`.
void printSlowdownMessage(std::string_view baseline, std::string_view candidate, double threshold);

/// Writes `line`, which ends with a newline, to standard error above the progress line. Thread-safe.
void printLogLine(std::string_view line);

/// Installs handlers for termination and fatal signals, which erase the progress line and any partially written file.
void installSignalHandlers();

/// Makes a fatal signal terminate this process with that signal, so that a worker's client can report it.
void propagateFatalSignals();

/// Asks `question` and returns whether the user answers yes. Returns false unless a terminal is attached.
bool askForConfirmation(std::string_view question);

/// Shows progress on standard error after an initial delay: on a terminal as one line that is erased afterwards, and
/// otherwise as one line per stage.
class ProgressLine
{
public:
    ProgressLine();
    ~ProgressLine() { clear(); }
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;

    void operator()(std::string_view stage, double fraction);
    void clear();

private:
    bool m_isTerminal;
    bool m_isShown = false;
    std::string m_stage;
    std::chrono::steady_clock::time_point m_nextUpdateTime;
};

} // namespace placelens::cli
