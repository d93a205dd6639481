#include "backends/cpu/attention_blocks.h"
#include "backends/cpu/kernel_factory.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/rows.h"
#include "backends/cpu/simd/softmax.h"
#include "backends/cpu/thread_scratch.h"
#include "core/base/error.h"
#include "core/model/cached_attention_operands.h"

#include <cmath>
#include <ranges>

// GroupQueryAttention: applies rotary embedding to the new queries and keys, appends the keys and values to the KV
// cache, and computes causal attention.

namespace placelens::cpu {
namespace {

struct CachedAttentionParameters
{
    CachedAttentionParameters(const Graph& graph, const Node& node)
        : batchSize(graph.getShape(node.getInput(gqa::kQuery))[0])
        , tokenCount(graph.getShape(node.getInput(gqa::kQuery))[1])
        , headCount(node.attributes.getInt("num_heads", 0))
        , kvHeadCount(graph.getShape(node.getInput(gqa::kPastKey))[1])
        , headSize(graph.getShape(node.getInput(gqa::kPastKey))[3])
        , pastCapacity(graph.getShape(node.getInput(gqa::kPastKey))[2])
        , presentCapacity(graph.getShape(node.getOutput(1))[2])
        , windowSize(node.attributes.getInt("local_window_size", -1))
        , scale(node.attributes.getFloat("scale", 0))
        , isPackedQkv(node.getInput(gqa::kKey) == kNoValue)
        , hasRotary(node.attributes.getInt("do_rotary", 0) != 0)
    {
        if (scale == 0)
            scale = 1 / std::sqrt(static_cast<float>(headSize));
        if (hasRotary && node.getInput(gqa::kCosCache) != kNoValue &&
            graph.getType(node.getInput(gqa::kCosCache)).getRank() == 2)
            angleExtent = {graph.getShape(node.getInput(gqa::kCosCache))[0],
                           graph.getShape(node.getInput(gqa::kCosCache))[1]};
    }

    std::int64_t batchSize;
    std::int64_t tokenCount;
    std::int64_t headCount;
    std::int64_t kvHeadCount;
    std::int64_t headSize;
    std::int64_t pastCapacity;
    std::int64_t presentCapacity;
    std::int64_t windowSize;
    float scale;
    bool isPackedQkv;
    bool hasRotary;
    Extent angleExtent{0, 0}; // Sequence length × channel pairs.
};

class CachedAttentionKernel
{
public:
    CachedAttentionKernel(const Graph& graph, const Node& node, std::vector<Operand>& inputs)
        : m_parameters(graph, node)
        , m_keyFloatCount(alignFloatCount(getPackedSize(m_parameters.headSize, m_parameters.presentCapacity)))
        , m_valueFloatCount(alignFloatCount(getPackedSize(m_parameters.presentCapacity, m_parameters.headSize)))
    {
        for (std::size_t operandIndex = 0; operandIndex < gqa::kInputCount; ++operandIndex) {
            m_inputIndices.at(operandIndex) = inputs.size();
            if (node.getInput(operandIndex) != kNoValue)
                inputs.push_back({node.getInput(operandIndex)});
        }
    }

    std::size_t getScratchBytes() const { return computeThreadScratchBytes(getFloatsPerThread()); }

    void operator()(const Frame& frame) const
    {
        for (std::int64_t batchIndex = 0; batchIndex < m_parameters.batchSize; ++batchIndex) {
            const SequenceLengths lengths = getSequenceLengths(frame, batchIndex);
            parallelFor(2 * m_parameters.kvHeadCount, m_parameters.presentCapacity * m_parameters.headSize,
                        [&](std::int64_t begin, std::int64_t end) {
                            for (std::int64_t workItem = begin; workItem < end; ++workItem)
                                appendToCache(frame, lengths, workItem / 2, workItem % 2 == 0);
                        });
            const std::int64_t blockCount = ceilDivide(m_parameters.tokenCount, kQueryBlockSize);
            const std::int64_t workItemsPerKvHead = m_parameters.headCount / m_parameters.kvHeadCount * blockCount;
            parallelFor(m_parameters.headCount * blockCount, lengths.totalLength * m_parameters.headSize,
                        [&](std::int64_t begin, std::int64_t end) {
                            for (std::int64_t workItem = begin; workItem < end; ++workItem) {
                                if (workItem == begin || workItem % workItemsPerKvHead == 0)
                                    packCache(frame, lengths, workItem / workItemsPerKvHead);
                                computeAttention(frame, lengths, workItem / blockCount,
                                                 workItem % blockCount * kQueryBlockSize);
                            }
                        });
        }
    }

private:
    struct SequenceLengths
    {
        std::int64_t batchIndex = 0;
        std::int64_t pastLength = 0;
        std::int64_t totalLength = 0; // Less than pastLength + tokenCount for a padded prompt.
    };

    template <typename T = float>
    const T* getInputData(const Frame& frame, std::size_t operandIndex) const
    {
        return frame.inputs[m_inputIndices.at(operandIndex)].as<const T>();
    }

    std::int64_t getScoreStride() const { return alignFloatCount(m_parameters.presentCapacity); }
    std::int64_t getFloatsPerThread() const
    {
        return m_keyFloatCount + m_valueFloatCount +
               kQueryBlockSize * (getScoreStride() + alignFloatCount(m_parameters.headSize));
    }

    SequenceLengths getSequenceLengths(const Frame& frame, std::int64_t batchIndex) const
    {
        const std::int64_t totalLength =
            std::int64_t{getInputData<std::int32_t>(frame, gqa::kSeqLensK)[batchIndex]} + 1;
        const std::int64_t pastLength = *getInputData<std::int32_t>(frame, gqa::kTotalLength) == m_parameters.tokenCount
                                            ? 0
                                            : totalLength - m_parameters.tokenCount;
        if (totalLength < 1 || pastLength < 0 || pastLength > m_parameters.pastCapacity ||
            totalLength > pastLength + m_parameters.tokenCount ||
            pastLength + m_parameters.tokenCount > m_parameters.presentCapacity)
            throw Error("total sequence length {} is inconsistent with {} new tokens and a cache of {} tokens. "
                        "Check the dimensions and the mask.",
                        totalLength, m_parameters.tokenCount, m_parameters.pastCapacity);
        if (m_parameters.hasRotary && pastLength + m_parameters.tokenCount > m_parameters.angleExtent.rowCount)
            throw Error("the rotary cos and sin caches have {} rows; expected at least {}.",
                        m_parameters.angleExtent.rowCount, pastLength + m_parameters.tokenCount);
        return {batchIndex, pastLength, totalLength};
    }

    /// Returns the new tokens' rows for `head`. `operandIndex` selects the queries, keys or values.
    SourceMatrix getNewTokenRows(const Frame& frame, std::size_t operandIndex, std::int64_t batchIndex,
                                 std::int64_t head) const
    {
        std::int64_t headCount = operandIndex == gqa::kQuery ? m_parameters.headCount : m_parameters.kvHeadCount;
        if (m_parameters.isPackedQkv) {
            headCount = m_parameters.headCount + 2 * m_parameters.kvHeadCount;
            head += (operandIndex == gqa::kQuery ? 0 : m_parameters.headCount) +
                    (operandIndex == gqa::kValue ? m_parameters.kvHeadCount : 0);
        }
        return SourceMatrix{getInputData(frame, m_parameters.isPackedQkv ? gqa::kQuery : operandIndex),
                            headCount * m_parameters.headSize}
            .getSubmatrix(batchIndex * m_parameters.tokenCount, head * m_parameters.headSize);
    }

    void copyWithRotaryEmbedding(const Frame& frame, SourceMatrix sourceRows, TargetMatrix target,
                                 std::int64_t firstToken, std::int64_t tokenCount) const
    {
        const std::int64_t pairCount = m_parameters.angleExtent.columnCount;
        if (2 * pairCount < m_parameters.headSize)
            copyMatrix(sourceRows, target, {tokenCount, m_parameters.headSize});
        for (std::int64_t row = 0; row < tokenCount && m_parameters.hasRotary; ++row) {
            const std::int64_t angleOffset = (firstToken + row) * pairCount;
            rotateHalves(sourceRows.getRow(row), getInputData(frame, gqa::kCosCache) + angleOffset,
                         getInputData(frame, gqa::kSinCache) + angleOffset, target.getRow(row), pairCount);
        }
    }

    TargetMatrix getPresentCache(const Frame& frame, std::int64_t batchIndex, std::int64_t head, bool isKey) const
    {
        return TargetMatrix{frame.outputs[isKey ? 1 : 2].as<float>(), m_parameters.headSize}.getSubmatrix(
            (batchIndex * m_parameters.kvHeadCount + head) * m_parameters.presentCapacity, 0);
    }

    void appendToCache(const Frame& frame, const SequenceLengths& lengths, std::int64_t head, bool isKey) const
    {
        const TargetMatrix presentCache = getPresentCache(frame, lengths.batchIndex, head, isKey);
        const SourceMatrix pastCache{getInputData(frame, isKey ? gqa::kPastKey : gqa::kPastValue),
                                     m_parameters.headSize};
        std::copy_n(
            pastCache.getRow((lengths.batchIndex * m_parameters.kvHeadCount + head) * m_parameters.pastCapacity),
            lengths.pastLength * m_parameters.headSize, presentCache.data);
        const SourceMatrix newTokenRows =
            getNewTokenRows(frame, isKey ? gqa::kKey : gqa::kValue, lengths.batchIndex, head);
        if (isKey)
            copyWithRotaryEmbedding(frame, newTokenRows, presentCache.getSubmatrix(lengths.pastLength, 0),
                                    lengths.pastLength, m_parameters.tokenCount);
        else
            copyMatrix(newTokenRows, presentCache.getSubmatrix(lengths.pastLength, 0),
                       {m_parameters.tokenCount, m_parameters.headSize});
        std::fill(presentCache.getRow(lengths.pastLength + m_parameters.tokenCount),
                  presentCache.getRow(m_parameters.presentCapacity), 0.0F);
    }

    void packCache(const Frame& frame, const SequenceLengths& lengths, std::int64_t head) const
    {
        float* scratch = getThreadScratch(frame.scratch, getFloatsPerThread());
        packPanels({getPresentCache(frame, lengths.batchIndex, head, true).data, 1, m_parameters.headSize},
                   {m_parameters.headSize, lengths.totalLength}, scratch);
        packPanels({getPresentCache(frame, lengths.batchIndex, head, false).data, m_parameters.headSize},
                   {lengths.totalLength, m_parameters.headSize}, scratch + m_keyFloatCount);
    }

    void computeAttention(const Frame& frame, const SequenceLengths& lengths, std::int64_t head,
                          std::int64_t firstQuery) const
    {
        float* scratch = getThreadScratch(frame.scratch, getFloatsPerThread());
        const TargetMatrix scores{scratch + m_keyFloatCount + m_valueFloatCount, getScoreStride()};
        const TargetMatrix queries{scores.getRow(kQueryBlockSize), m_parameters.headSize};
        const std::int64_t queryCount = std::min(kQueryBlockSize, m_parameters.tokenCount - firstQuery);
        const std::int64_t causalLength = lengths.pastLength + firstQuery + queryCount;
        const std::int64_t keyCount = std::min(causalLength, lengths.totalLength);
        copyWithRotaryEmbedding(
            frame, getNewTokenRows(frame, gqa::kQuery, lengths.batchIndex, head).getSubmatrix(firstQuery, 0), queries,
            lengths.pastLength + firstQuery, queryCount);
        multiplyByPackedMatrix(
            {{queries.data, queries.rowStride}, scores, m_parameters.headSize}, scratch,
            {queryCount, std::min(ceilDivide(keyCount, getPanelWidth()) * getPanelWidth(), lengths.totalLength)});

        for (std::int64_t row = 0; row < queryCount; ++row) {
            const std::int64_t end = lengths.pastLength + firstQuery + row + 1;
            const std::int64_t begin =
                m_parameters.windowSize > 0 ? std::max<std::int64_t>(end - m_parameters.windowSize, 0) : 0;
            float* weights = scores.getRow(row);
            std::fill(weights + std::min(end, keyCount), weights + causalLength, 0.0F);
            std::fill_n(weights, begin, 0.0F);
            applySoftmax({.scale = m_parameters.scale}, {weights + begin}, {1, end - begin});
        }
        const TargetMatrix result{frame.outputs[0].as<float>(), m_parameters.headCount * m_parameters.headSize};
        multiplyByPackedMatrix({{scores.data, scores.rowStride},
                                result.getSubmatrix(lengths.batchIndex * m_parameters.tokenCount + firstQuery,
                                                    head * m_parameters.headSize),
                                keyCount},
                               scratch + m_keyFloatCount, {queryCount, m_parameters.headSize},
                               lengths.totalLength - keyCount);
    }

    CachedAttentionParameters m_parameters;
    std::array<std::size_t, gqa::kInputCount> m_inputIndices{}; // Maps an operand index to a kernel input index.
    std::int64_t m_keyFloatCount; // Per-thread scratch layout: packed keys, packed values, scores, queries.
    std::int64_t m_valueFloatCount;
};

bool supportsCachedAttention(const Graph& graph, const Node& node)
{
    const auto hasRank = [&](ValueId value, std::size_t rank) {
        return value != kNoValue && graph.getType(value).dtype == DataType::Float32 &&
               graph.getType(value).getRank() == rank;
    };
    const auto isAbsent = [](ValueId value) { return value == kNoValue; };
    if (!hasRank(node.getInput(gqa::kQuery), 3) || !hasRank(node.getInput(gqa::kPastKey), 4) ||
        !hasRank(node.getOutput(1), 4) ||
        !std::ranges::all_of(node.inputs | std::views::drop(gqa::kInputCount), isAbsent) ||
        !isAbsent(node.getOutput(3)) || node.attributes.getFloat("softcap", 0) != 0 ||
        node.attributes.getInt("smooth_softmax", 0) == 1 || node.attributes.getInt("rotary_interleaved", 0) != 0)
        return false;

    const CachedAttentionParameters parameters(graph, node);
    const auto hasShape = [&](ValueId value, const Shape& shape) {
        return graph.getType(value) == TensorType{DataType::Float32, shape};
    };
    const auto hasInputWithShape = [&](std::size_t operandIndex, const Shape& shape) {
        return !isAbsent(node.getInput(operandIndex)) && hasShape(node.getInput(operandIndex), shape);
    };
    const auto hasElementCount = [&](std::size_t operandIndex, std::int64_t expectedCount) {
        return !isAbsent(node.getInput(operandIndex)) &&
               graph.getType(node.getInput(operandIndex)).getElementCount() == expectedCount;
    };
    const auto makeRowShape = [&](std::int64_t headCount) {
        return Shape{parameters.batchSize, parameters.tokenCount, headCount * parameters.headSize};
    };
    const Shape pastShape{parameters.batchSize, parameters.kvHeadCount, parameters.pastCapacity, parameters.headSize};
    const Shape angleShape{parameters.angleExtent.rowCount, parameters.angleExtent.columnCount};
    const bool hasValidQkvShapes =
        parameters.isPackedQkv
            ? hasInputWithShape(gqa::kQuery, makeRowShape(parameters.headCount + 2 * parameters.kvHeadCount))
            : hasInputWithShape(gqa::kQuery, makeRowShape(parameters.headCount)) &&
                  hasInputWithShape(gqa::kKey, makeRowShape(parameters.kvHeadCount)) &&
                  hasInputWithShape(gqa::kValue, makeRowShape(parameters.kvHeadCount));
    return hasValidQkvShapes && parameters.kvHeadCount == node.attributes.getInt("kv_num_heads", 0) &&
           parameters.kvHeadCount > 0 && parameters.headCount % parameters.kvHeadCount == 0 &&
           parameters.windowSize != 0 && hasInputWithShape(gqa::kPastKey, pastShape) &&
           hasInputWithShape(gqa::kPastValue, pastShape) && hasElementCount(gqa::kSeqLensK, parameters.batchSize) &&
           hasElementCount(gqa::kTotalLength, 1) && !isAbsent(node.getOutput(0)) && !isAbsent(node.getOutput(2)) &&
           hasShape(node.getOutput(0), makeRowShape(parameters.headCount)) &&
           (!parameters.hasRotary ||
            (hasInputWithShape(gqa::kCosCache, angleShape) && hasInputWithShape(gqa::kSinCache, angleShape) &&
             2 * parameters.angleExtent.columnCount <= parameters.headSize));
}

Kernel makeCachedAttention(const KernelContext& context, const Node& node)
{
    Kernel kernel{.name = "cpu:cached_attention",
                  .outputs = {{node.getOutput(0)}, {node.getOutput(1)}, {node.getOutput(2)}}};
    const CachedAttentionKernel attentionKernel(context.graph, node, kernel.inputs);
    kernel.scratchBytes = attentionKernel.getScratchBytes();
    kernel.run = attentionKernel;
    return kernel;
}

} // namespace

extern const CpuOp kCachedAttention{supportsCachedAttention, makeCachedAttention};

} // namespace placelens::cpu
