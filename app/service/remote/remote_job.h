#pragma once

#include "app/service/remote/file_hash.h"
#include "app/service/remote/session.h"

namespace placelens::worker {

/// Like Session::executeJob, for a `job` with the client's paths. Sends the files that the host's cache lacks, fetches
/// the saved outputs, and restores the client's paths in the text of the reply.
Reply executeRemoteJob(Session& session, FileHashCache& hashCache, const Job& job, const ProgressCallback& progress);

} // namespace placelens::worker
