#pragma once

#include "app/cli/arguments.h"
#include "app/cli/terminal.h"
#include "app/service/workspace.h"

#include <functional>

namespace placelens::cli {

/// Logic shared by the subcommands that take one FILE: builds the request from the arguments, and writes the placement.
class Job
{
public:
    /// Throws Error early if the output path is invalid.
    explicit Job(const Arguments& arguments);

    Workspace& getWorkspace() { return m_workspace; }
    Request& getRequest() { return m_request; }
    ProgressCallback getProgressCallback() { return std::ref(m_progressLine); }

    /// Preserves the times in a placement file unless the request differs from the saved request.
    Placement placeModel();
    /// Like placeModel(), but may omit the fields that Workspace::placeWithoutAlternatives omits.
    Placement placeForExplanation();
    Placement run();
    /// Input files replace a placement file's dimensions, but must agree with those on the command line.
    void replaceSavedDims();

    /// Returns a notice if the placement file was made for a local target on a host other than the request's.
    std::optional<std::string> describeHostChange() const;

    /// Writes `placement` in the format and to the path that the arguments specify.
    void writePlacement(Placement placement);
    /// Whether the output is a table on standard output.
    bool writesToTerminal() const { return m_exportOptions.format == "table" && m_exportOptions.path.empty(); }
    void printText(std::string_view text);

private:
    void applyInputShapes(Request& request);
    /// Prints describeHostChange() and adds it to the assumptions, unless `placement` is still that of the saved host.
    Placement reportHostChange(Placement placement);
    bool matchesSavedRequest() const { return m_savedReport && m_savedReport->request == m_request; }

    const Arguments& m_arguments;
    ExportOptions m_exportOptions;
    std::optional<Report> m_savedReport;
    Request m_request;
    Workspace& m_workspace;
    ProgressLine m_progressLine;
};

} // namespace placelens::cli
