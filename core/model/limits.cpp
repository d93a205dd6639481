#include "core/model/limits.h"

#include "core/base/error.h"

namespace placelens {

void checkNodeCount(std::int64_t nodeCount)
{
    if (nodeCount > kMaxNodeCount)
        throw Error("the model has more than {} nodes, which exceeds the limit.", kMaxNodeCount);
}

void checkSubgraphDepth(int subgraphDepth)
{
    if (subgraphDepth > kMaxSubgraphDepth)
        throw Error("the model's subgraphs nest more than {} deep, which exceeds the limit.", kMaxSubgraphDepth);
}

} // namespace placelens
