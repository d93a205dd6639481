#include "core/fusion/attention.h"

#include "backends/cpu/attention_blocks.h"
#include "backends/cpu/parallel_gemm.h"
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/prefetch.h"
#include "backends/cpu/simd/softmax.h"
#include "backends/cpu/thread_scratch.h"

namespace placelens::cpu {
namespace {

void applyScalings(std::span<const PostOp> scalings, TargetMatrix values, Extent extent)
{
    for (const PostOp& scaling : scalings)
        applyPointwise(scaling, {values.data, values.rowStride}, {}, values, extent);
}

void packScaledPanels(SourceMatrix matrix, Extent extent, std::span<const PostOp> scalings, float* packedMatrix)
{
    packPanels(matrix, extent, packedMatrix);
    applyScalings(scalings, {packedMatrix}, {1, getPackedSize(extent.rowCount, extent.columnCount)});
}

class AttentionKernel
{
public:
    explicit AttentionKernel(const Attention& attention)
        : m_query(attention.query.view)
        , m_keys(attention.keys.view)
        , m_values(attention.values.view)
        , m_result(attention.resultView)
        , m_softmaxTerms{.zeroesNan = attention.zeroesNan}
        , m_queryScalings(attention.query.scalings)
        , m_keyScalings(attention.keys.scalings)
        , m_valueScalings(attention.values.scalings)
        , m_scoreScalings(attention.scoreScalings)
        , m_keyFloatCount(alignFloatCount(getPackedSize(m_keys.getExtent().rowCount, getKeyCount())))
        , m_valueFloatCount(alignFloatCount(getPackedSize(getKeyCount(), m_values.getExtent().columnCount)))
    {
        if (attention.mask) {
            m_mask.emplace(attention.mask->view);
            if (!attention.mask->scalings.empty())
                m_softmaxTerms.maskScale = attention.mask->scalings.front().alpha;
        }
        if (attention.filter) {
            m_condition.emplace(attention.filter->condition.view);
            m_softmaxTerms.keepsWhereTrue = attention.filter->keepsWhereTrue;
            m_softmaxTerms.fillValue = attention.filter->fillValue;
        }
        // Fold the last scaling into the first softmax pass, which already multiplies by `scale`.
        if (!m_scoreScalings.empty() && m_scoreScalings.back().kind == Pointwise::Linear) {
            m_softmaxTerms.scale = m_scoreScalings.back().alpha;
            m_scoreScalings.pop_back();
        }
    }

    std::size_t getScratchBytes() const { return computeThreadScratchBytes(getFloatsPerThread()); }

    void operator()(const Frame& frame) const
    {
        const auto [queryCount, depth] = m_query.getExtent();
        const std::int64_t blockCount = ceilDivide(queryCount, kQueryBlockSize);
        parallelFor(m_query.size() * blockCount, getKeyCount() * depth, [&](std::int64_t begin, std::int64_t end) {
            float* scratch = getThreadScratch(frame.scratch, getFloatsPerThread());
            for (std::int64_t workItem = begin; workItem < end; ++workItem) {
                const std::int64_t head = workItem / blockCount;
                const std::int64_t firstQuery = workItem % blockCount * kQueryBlockSize;
                if (workItem == begin || firstQuery == 0) {
                    packScaledPanels(m_keys.getMatrix(frame.inputs[1].as<const float>(), head), m_keys.getExtent(),
                                     m_keyScalings, scratch);
                    packScaledPanels(m_values.getMatrix(frame.inputs[2].as<const float>(), head), m_values.getExtent(),
                                     m_valueScalings, scratch + m_keyFloatCount);
                }
                if (head + 1 < m_query.size())
                    prefetchHead(frame, head + 1, getKeyCount() * (workItem % blockCount) / blockCount,
                                 ceilDivide(getKeyCount(), blockCount));
                computeAttention(frame, head, firstQuery, std::min(kQueryBlockSize, queryCount - firstQuery), scratch);
            }
        });
    }

private:
    std::int64_t getKeyCount() const { return m_keys.getExtent().columnCount; }
    std::int64_t getFloatsPerThread() const
    {
        return m_keyFloatCount + m_valueFloatCount +
               kQueryBlockSize * (alignFloatCount(getKeyCount()) + alignFloatCount(m_query.getExtent().columnCount));
    }

    /// Prefetches `keyCount` keys and values of `head`, starting at `firstKey`.
    void prefetchHead(const Frame& frame, std::int64_t head, std::int64_t firstKey, std::int64_t keyCount) const
    {
        const SourceMatrix keys = m_keys.getMatrix(frame.inputs[1].as<const float>(), head).getSubmatrix(0, firstKey);
        prefetchRows({keys.data, keys.columnStride, keys.rowStride}, {keyCount, m_keys.getExtent().rowCount});
        prefetchRows(m_values.getMatrix(frame.inputs[2].as<const float>(), head).getSubmatrix(firstKey, 0),
                     {keyCount, m_values.getExtent().columnCount});
    }

    /// Returns `queryCount` scaled rows of `query`. Copies the rows to `buffer` only if the queries have a scaling.
    SourceMatrix scaleQueries(SourceMatrix query, std::int64_t queryCount, float* buffer) const
    {
        if (m_queryScalings.empty())
            return query;
        const std::int64_t depth = m_query.getExtent().columnCount;
        copyMatrix(query, {buffer, depth}, {queryCount, depth});
        applyScalings(m_queryScalings, {buffer}, {1, queryCount * depth});
        return {buffer, depth};
    }

    void computeAttention(const Frame& frame, std::int64_t head, std::int64_t firstQuery, std::int64_t queryCount,
                          float* scratch) const
    {
        const TargetMatrix scores{scratch + m_keyFloatCount + m_valueFloatCount, alignFloatCount(getKeyCount())};
        const SourceMatrix query =
            m_query.getMatrix(frame.inputs[0].as<const float>(), head).getSubmatrix(firstQuery, 0);
        multiplyByPackedMatrix(
            {scaleQueries(query, queryCount, scores.getRow(kQueryBlockSize)), scores, m_query.getExtent().columnCount},
            scratch, {queryCount, getKeyCount()});
        applyScalings(m_scoreScalings, scores, {queryCount, getKeyCount()});

        SoftmaxTerms softmaxTerms = m_softmaxTerms;
        if (m_mask)
            softmaxTerms.mask = m_mask->getMatrix(frame.inputs[3].as<const float>(), head).getSubmatrix(firstQuery, 0);
        if (m_condition)
            softmaxTerms.condition =
                m_condition->getMatrix(frame.inputs.back().as<const std::uint8_t>(), head).getSubmatrix(firstQuery, 0);
        const TargetMatrix result = m_result.getMatrix(frame.outputs[0].as<float>(), head).getSubmatrix(firstQuery, 0);
        prefetchRowsForWriting(result, {queryCount, m_values.getExtent().columnCount});
        prefetchRows(query.getSubmatrix(queryCount, 0), {queryCount, m_query.getExtent().columnCount});
        applySoftmax(softmaxTerms, scores, {queryCount, getKeyCount()});

        multiplyByPackedMatrix({{scores.data, scores.rowStride}, result, getKeyCount()}, scratch + m_keyFloatCount,
                               {queryCount, m_values.getExtent().columnCount});
    }

    MatrixStack m_query;
    MatrixStack m_keys;
    MatrixStack m_values;
    MatrixStack m_result;
    std::optional<MatrixStack> m_mask;
    std::optional<MatrixStack> m_condition;
    SoftmaxTerms m_softmaxTerms;
    std::vector<PostOp> m_queryScalings;
    std::vector<PostOp> m_keyScalings;
    std::vector<PostOp> m_valueScalings;
    std::vector<PostOp> m_scoreScalings;
    std::int64_t m_keyFloatCount; // Per-thread scratch layout: packed keys, packed values, scores, queries.
    std::int64_t m_valueFloatCount;
};

std::size_t countAttentionSteps(const Graph& graph, std::span<const Node> steps)
{
    return matchAttention(graph, steps) ? steps.size() : 0;
}

Kernel makeAttention(const KernelContext& context, std::span<const Node> steps)
{
    const Attention attention = *matchAttention(context.graph, steps);
    const AttentionKernel attentionKernel(attention);
    Kernel kernel{.name = "cpu:attention",
                  .inputs = {{attention.query.base}, {attention.keys.base}, {attention.values.base}},
                  .outputs = {{attention.result}},
                  .run = attentionKernel,
                  .scratchBytes = attentionKernel.getScratchBytes()};
    if (attention.mask)
        kernel.inputs.push_back({attention.mask->base});
    if (attention.filter)
        kernel.inputs.push_back({attention.filter->condition.base});
    return kernel;
}

} // namespace

extern const CpuFusedOp kAttention{countAttentionSteps, makeAttention};

} // namespace placelens::cpu
