// y = a × b for `batch` pairs of a rows × depth and a depth × columns matrix. Every tuning target runs this source.
//
// A work-item computes ITEM_ROWS × ITEM_COLUMNS results and advances by DEPTH_STEP. A work-group has GROUP_ROWS ×
// GROUP_COLUMNS work-items. LOCAL_MEMORY stages the operands in local memory. Otherwise, IMAGE reads b from `pixels`.
// `starts` holds the offsets of each pair of matrices. If `sliceDepth` is less than `depth` (split-K), y receives one
// partial sum for each slice. LONG_SUM sums SEGMENT_DEPTH terms at a time, and then the segments with compensation.

#define VECTORS (ITEM_COLUMNS / VECTOR)
#define RESULT_COUNT (ITEM_ROWS * VECTORS)
#define BLOCK_ROWS (ITEM_ROWS * GROUP_ROWS)
#define BLOCK_COLUMNS (ITEM_COLUMNS * GROUP_COLUMNS)
#define A_INDEX(row, k) (aStart + (row) * aRowStride + (k) * aDepthStride)
#define B_INDEX(k, column) (bStart + (k) * bDepthStride + (column) * bColumnStride)
#define PIXEL(u, v) read_imagef(pixels, nearestSampler, (int2)(u, v))

#if IMAGE
constant sampler_t nearestSampler = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
#endif

typedef union {
    value vectors[VECTORS];
    float elements[ITEM_COLUMNS];
} Strip;

// One step along the depth axis. `lhsExpression` may use the row index i.
#define ACCUMULATE(lhsExpression, rhs)                                                                                 \
    UNROLLED (int i = 0; i < ITEM_ROWS; ++i) {                                                                         \
        const float lhs = lhsExpression;                                                                               \
        UNROLLED (int j = 0; j < VECTORS; ++j)                                                                         \
            sums[i][j] += lhs * rhs.vectors[j];                                                                        \
    }

#define READ_STRIP(strip, k)                                                                                           \
    UNROLLED (int j = 0; j < VECTORS; ++j)                                                                             \
        strip.vectors[j] = GATHER(b, B_INDEX(k, firstColumn + j * VECTOR), bColumnStride, VECTOR);

KERNEL
{
    // Consecutive work-groups traverse a band of `cluster` row blocks, so that the columns of b stay in cache.
    const int rowBlocks = ceilDivide(rows, BLOCK_ROWS);
    const int columnBlocks = ceilDivide(columns, BLOCK_COLUMNS);
    const int gemmIndex = GROUP / (rowBlocks * columnBlocks);
    const int block = GROUP % (rowBlocks * columnBlocks);
    const int bandStart = block / (cluster * columnBlocks) * cluster;
    const int bandHeight = min(cluster, rowBlocks - bandStart);
    const int indexInBand = block % (cluster * columnBlocks);
    const int blockRow = (bandStart + indexInBand % bandHeight) * BLOCK_ROWS;
    const int blockColumn = indexInBand / bandHeight * BLOCK_COLUMNS;

    const int aStart = LOAD(starts, gemmIndex % batch * 2);
    const int bStart = LOAD(starts, gemmIndex % batch * 2 + 1);
    const int sliceStart = gemmIndex / batch * sliceDepth;
    const int sliceEnd = sliceStart + min(depth - sliceStart, sliceDepth);
    const int itemRow = LANE / GROUP_COLUMNS * ITEM_ROWS;
    const int firstRow = blockRow + itemRow;

#if LOCAL_MEMORY
    // Adjacent work-items read adjacent vectors, which avoids bank conflicts.
#define VECTOR_SPACING (GROUP_COLUMNS * VECTOR)
    local float lhsTile[1 + DOUBLE_BUFFER][DEPTH_STEP][BLOCK_ROWS + PAD_LHS];
    local float rhsTile[1 + DOUBLE_BUFFER][DEPTH_STEP][BLOCK_COLUMNS + PAD_RHS];
    const int itemColumn = LANE % GROUP_COLUMNS * VECTOR;
    const int firstColumn = blockColumn + itemColumn;
#else
    // The last strip is shifted to end at the last column. It overlaps the previous strip, and needs no bounds checks.
#define VECTOR_SPACING VECTOR
    const int nominalColumn = blockColumn + LANE % GROUP_COLUMNS * ITEM_COLUMNS;
    if (firstRow >= rows || nominalColumn >= columns)
        return;
    const int firstColumn = min(nominalColumn, columns - ITEM_COLUMNS);
#endif

    // The sums are copied out, so that they stay in registers although the loops over `results` are not unrolled.
    value results[RESULT_COUNT];
#if LONG_SUM
    value totals[RESULT_COUNT];
    value compensations[RESULT_COUNT];
#pragma unroll 1
    for (int r = 0; r < RESULT_COUNT; ++r)
        totals[r] = compensations[r] = 0;
    for (int firstK = sliceStart; firstK < sliceEnd; firstK += SEGMENT_DEPTH) {
        const int endK = min(sliceEnd, firstK + SEGMENT_DEPTH);
#else
#define totals results
    {
        const int firstK = sliceStart;
        const int endK = sliceEnd;
#endif
        value sums[ITEM_ROWS][VECTORS];
        UNROLLED (int i = 0; i < ITEM_ROWS; ++i) {
            UNROLLED (int j = 0; j < VECTORS; ++j)
                sums[i][j] = 0;
        }

#if LOCAL_MEMORY
        for (int k = firstK; k < endK; k += DEPTH_STEP) {
            const int stage = DOUBLE_BUFFER ? k / DEPTH_STEP % 2 : 0;
            FOR_EACH(e, DEPTH_STEP * BLOCK_ROWS) {
                const int d = ADJ_LHS ? e / BLOCK_ROWS : e % DEPTH_STEP;
                const int m = ADJ_LHS ? e % BLOCK_ROWS : e / DEPTH_STEP;
                lhsTile[stage][d][m] =
                    k + d < endK && blockRow + m < rows ? LOAD(a, A_INDEX(blockRow + m, k + d)) : 0.0f;
            }
            FOR_EACH(e, DEPTH_STEP * BLOCK_COLUMNS) {
                const int d = ADJ_RHS ? e % DEPTH_STEP : e / BLOCK_COLUMNS;
                const int n = ADJ_RHS ? e / DEPTH_STEP : e % BLOCK_COLUMNS;
                rhsTile[stage][d][n] =
                    k + d < endK && blockColumn + n < columns ? LOAD(b, B_INDEX(k + d, blockColumn + n)) : 0.0f;
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int d = 0; d < DEPTH_STEP; ++d) {
                Strip rhs;
                UNROLLED (int j = 0; j < VECTORS; ++j)
                    rhs.vectors[j] = loadFloats(&rhsTile[stage][d][itemColumn + j * VECTOR_SPACING]);
                ACCUMULATE(lhsTile[stage][d][itemRow + i], rhs)
            }
#if !DOUBLE_BUFFER
            barrier(CLK_LOCAL_MEM_FENCE);
#endif
        }
#else
        int k = firstK;
        for (; k + DEPTH_STEP <= endK; k += DEPTH_STEP) {
            Strip rhs[DEPTH_STEP];
#if IMAGE && ADJ_RHS
            UNROLLED (int n = 0; n < ITEM_COLUMNS; ++n) {
                UNROLLED (int d = 0; d < DEPTH_STEP; d += 4) {
                    const float4 pixel = PIXEL((k + d) / 4, bStart / depth + firstColumn + n);
                    rhs[d].elements[n] = pixel.x;
                    rhs[d + 1].elements[n] = pixel.y;
                    rhs[d + 2].elements[n] = pixel.z;
                    rhs[d + 3].elements[n] = pixel.w;
                }
            }
#elif IMAGE
            UNROLLED (int d = 0; d < DEPTH_STEP; ++d) {
                UNROLLED (int n = 0; n < ITEM_COLUMNS; n += 4)
                    vstore4(PIXEL((firstColumn + n) / 4, bStart / columns + k + d), 0, rhs[d].elements + n);
            }
#else
            UNROLLED (int d = 0; d < DEPTH_STEP; ++d) {
                READ_STRIP(rhs[d], k + d)
            }
#endif
            UNROLLED (int d = 0; d < DEPTH_STEP; ++d) {
                ACCUMULATE(LOAD(a, A_INDEX(min(firstRow + i, rows - 1), k + d)), rhs[d])
            }
        }
#if DEPTH_STEP > 1
        for (; k < endK; ++k) {
            Strip rhs;
            READ_STRIP(rhs, k)
            ACCUMULATE(LOAD(a, A_INDEX(min(firstRow + i, rows - 1), k)), rhs)
        }
#endif
#endif

        UNROLLED (int r = 0; r < RESULT_COUNT; ++r)
            results[r] = sums[r / VECTORS][r % VECTORS];
#if LONG_SUM
#pragma unroll 1
        for (int r = 0; r < RESULT_COUNT; ++r)
            addCompensated(&totals[r], &compensations[r], results[r]);
#endif
    }

    const int resultCount = min(ITEM_ROWS, rows - firstRow) * VECTORS;
#pragma unroll 1
    for (int r = 0; r < resultCount; ++r) {
        const int row = gemmIndex * rows + firstRow + r / VECTORS;
        const int column = firstColumn + r % VECTORS * VECTOR_SPACING;
        const int count = LOCAL_MEMORY ? min(VECTOR, columns - column) : VECTOR;
        if (count > 0) {
            value x = totals[r];
            FINISH();
        }
    }
}
