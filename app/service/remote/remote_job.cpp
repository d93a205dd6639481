#include "app/service/remote/remote_job.h"

#include "app/service/catalog.h"
#include "app/service/provider_registry.h"
#include "app/service/remote/job_files.h"
#include "app/service/target.h"
#include "backends/runtime/inputs.h"
#include "backends/runtime/output_files.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/model/model.h"

#include <map>
#include <set>
#include <utility>

namespace placelens::worker {
namespace {

namespace fs = std::filesystem;

void replaceSubstrings(std::string& text, std::string_view pattern, std::string_view replacement)
{
    for (std::size_t offset = text.find(pattern); offset != std::string::npos;
         offset = text.find(pattern, offset + replacement.size()))
        text.replace(offset, pattern.size(), replacement);
}

std::string escapeJsonString(const std::string& text)
{
    const std::string quotedText = dumpLosslessJson(Json(text));
    return quotedText.substr(1, quotedText.size() - 2);
}

/// A worker's request has no host, so the measurements of `request.host` lose their host condition, and those of the
/// client gain one.
void translateMeasurementConditions(Request& request)
{
    if (!request.measurements || !loadTarget(request.target, request.providerOptions).isLocal())
        return;
    std::string& conditions = request.measurements->conditions;
    if (const std::string suffix = formatHostCondition(request.host); conditions.ends_with(suffix))
        conditions.resize(conditions.size() - suffix.size());
    else
        conditions += ", on the client";
}

/// Transfers the files of one job, and translates their paths.
class FileTransfer
{
public:
    FileTransfer(Session& session, FileHashCache& hashCache, std::string host, const ProgressCallback& progress)
        : m_session(session)
        , m_hashCache(hashCache)
        , m_host(std::move(host))
        , m_progress(progress)
    {}

    /// Sends the files of `request`, and replaces its paths with the host's.
    void stageRequest(Request& request)
    {
        translateMeasurementConditions(request);
        if (isTargetPath(request.target))
            request.target = stageFile(request.target);
        if (request.model.empty())
            return;
        const Model model(resolveModelPath(request.model));
        if (!request.run.outputDirectory.empty())
            stageOutputDirectory(model, request.run.outputDirectory);
        if (!request.run.inputPath.empty())
            request.run.inputPath = stageInputs(model, request.run.inputPath);
        if (const fs::path modelPath = request.model; !isSampleName(request.model))
            request.model = stageDirectory(modelPath.parent_path(), listModelFileNames(model)) / modelPath.filename();
    }

    /// The client names each file that it writes, so a reply cannot choose a path.
    void fetchOutputs()
    {
        for (const fs::path& path : m_outputFiles) {
            std::string content;
            m_session.executeFileRequest({{"operation", "fetch_output"}, {"name", path.filename().string()}},
                                         {"Fetching the outputs from " + m_host}, m_progress,
                                         [&](std::string_view bytes) { content += bytes; });
            checkOutputFile(path);
            std::error_code ignoredError; // writeFileAtomically() reports the failure.
            fs::create_directories(path.parent_path(), ignoredError);
            writeFileAtomically(path, content);
        }
    }

    void restorePaths(Reply& reply) const
    {
        for (const auto& [hostText, localText] : m_pathReplacements) {
            if (auto* errorReply = std::get_if<ErrorReply>(&reply)) {
                replaceSubstrings(errorReply->message, hostText, localText);
            } else if (auto* calibrationReply = std::get_if<CalibrationReply>(&reply)) {
                replaceSubstrings(calibrationReply->summary, hostText, localText);
            } else if (auto* resultReply = std::get_if<ResultReply>(&reply)) {
                replaceSubstrings(resultReply->jsonText, escapeJsonString(hostText), escapeJsonString(localText));
            } else if (auto* runReply = std::get_if<RunReply>(&reply)) {
                for (std::string& assumption : runReply->report.assumptions)
                    replaceSubstrings(assumption, hostText, localText);
            }
        }
    }

private:
    fs::path stageInputs(const Model& model, const fs::path& path)
    {
        // A placement file can name any path, so nothing is sent unless it holds valid inputs of `model`.
        DimBindings dims;
        bindInputDims(model, path, {}, dims);
        return fs::is_directory(path) ? stageDirectory(path, listInputFileNames(model, path)) : stageFile(path);
    }

    fs::path stageFile(const fs::path& path)
    {
        return stageDirectory(path.parent_path(), {path.filename()}) / path.filename();
    }

    /// Returns a directory on the host that holds the files `names` of `directory`.
    fs::path stageDirectory(const fs::path& directory, const std::vector<fs::path>& names)
    {
        std::map<std::string, std::string> hashesByName;
        std::map<std::string, fs::path> pathsByHash;
        for (const fs::path& name : names) {
            const std::string hash = m_hashCache.getHash(directory / name, m_progress);
            hashesByName[name] = hash;
            pathsByHash[hash] = directory / name;
        }
        const auto linkFiles = [&] {
            return m_session.executeFileRequest({{"operation", "link"}, {"files", hashesByName}},
                                                {"Finding the files on " + m_host}, m_progress);
        };
        Json result = linkFiles();
        if (const auto missingHashes = getOptional<std::set<std::string>>(result, "missing")) {
            for (const auto& [hash, path] : pathsByHash) {
                if (missingHashes->contains(hash))
                    sendFile(path, hash);
            }
            result = linkFiles();
        }
        return recordHostDirectory(result, directory);
    }

    void sendFile(const fs::path& path, const std::string& hash)
    {
        const LogTimer timer;
        const std::string stage = fmt::format("Sending {} to {}", path.filename().string(), m_host);
        std::int64_t byteCount = 0;
        forEachFileChunk(path, [&](std::string_view chunk, double fraction) {
            m_session.sendData(chunk, {stage, fraction}, m_progress);
            byteCount += std::ssize(chunk);
        });
        m_session.executeFileRequest({{"operation", "store"}, {"hash", hash}}, {stage, 1}, m_progress);
        logInfo("Sent {} to {} in {}: {}", path.string(), m_host, timer.formatElapsedTime(), formatBytes(byteCount));
    }

    void stageOutputDirectory(const Model& model, fs::path& directory)
    {
        m_outputFiles = listOutputFiles(model, directory);
        for (const fs::path& path : m_outputFiles)
            checkOutputFile(path);
        directory = recordHostDirectory(m_session.executeFileRequest({{"operation", "create_output_directory"}},
                                                                     {"Preparing " + m_host}, m_progress),
                                        directory);
    }

    /// Returns the directory in the `result` of a file request, which corresponds to `localDirectory`.
    fs::path recordHostDirectory(const Json& result, const fs::path& localDirectory)
    {
        auto hostDirectory = getRequired<std::string>(result, "directory");
        if (!hostDirectory.starts_with('/'))
            throw Error("{} returned the directory '{}'; expected an absolute path.", m_host, hostDirectory);
        m_pathReplacements.emplace_back(hostDirectory + '/', localDirectory / "");
        m_pathReplacements.emplace_back(hostDirectory, localDirectory);
        return hostDirectory;
    }

    Session& m_session;
    FileHashCache& m_hashCache;
    std::string m_host;
    const ProgressCallback& m_progress;
    std::vector<std::pair<std::string, std::string>> m_pathReplacements; // The host's text, then the client's.
    std::vector<fs::path> m_outputFiles;
};

} // namespace

Reply executeRemoteJob(Session& session, FileHashCache& hashCache, const Job& job, const ProgressCallback& progress)
{
    Job hostJob = job;
    if (job.task != Task::Run)
        hostJob.request.run.outputDirectory.clear();
    if (job.task != Task::Run && job.task != Task::Compare)
        hostJob.request.run.inputPath.clear();
    FileTransfer transfer(session, hashCache, job.request.host, progress);
    transfer.stageRequest(hostJob.request);
    if (hostJob.baselineRequest) {
        hostJob.baselineRequest->run.outputDirectory.clear();
        transfer.stageRequest(*hostJob.baselineRequest);
    }
    Reply reply = session.executeJob(hostJob, progress);
    if (std::holds_alternative<RunReply>(reply))
        transfer.fetchOutputs();
    transfer.restorePaths(reply);
    return reply;
}

} // namespace placelens::worker
