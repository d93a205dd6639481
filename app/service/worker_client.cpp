#include "app/service/worker_client.h"

#include "core/base/json.h"

#include <utility>

namespace placelens::worker {

std::string Client::startJob(const Job& job)
{
    m_isJobPending = true;
    return encodeJob(++m_currentJobId, job);
}

std::string Client::startFileRequest(Json request)
{
    m_isJobPending = true;
    return encodeFileRequest(++m_currentJobId, std::move(request));
}

std::vector<std::string> Client::receiveBytes(std::string_view bytes)
{
    std::vector<std::string> replyLines;
    for (std::size_t lineLength = bytes.find('\n'); lineLength != std::string_view::npos;
         lineLength = bytes.find('\n')) {
        m_partialLine += bytes.substr(0, lineLength);
        bytes.remove_prefix(lineLength + 1);
        if (std::string line = std::exchange(m_partialLine, {}); acceptLine(line))
            replyLines.push_back(std::move(line));
    }
    m_partialLine += bytes;
    return replyLines;
}

bool Client::acceptLine(std::string_view line)
{
    if (!m_hasReceivedHello) {
        m_hasReceivedHello = acceptHello(line);
        return false;
    }
    if (line.empty())
        return false;
    if (isDataLine(line))
        return m_isJobPending;
    const ReplyHeader header = decodeReplyHeader(line);
    // A reply without an id is attributed to the current job, which might otherwise never finish.
    if (!m_isJobPending || header.jobId.value_or(m_currentJobId) != m_currentJobId)
        return false;
    m_isJobPending = !header.isFinal;
    return true;
}

} // namespace placelens::worker
