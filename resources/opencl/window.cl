// Slides a window over each of `planes`: a pool, or a depthwise convolution with `multiplier` outputs for each plane.
// Starting from IDENTITY, applies COMBINE to the TERM of each element e in the window, and stores RESULT. LONG_SUM uses
// compensated summation instead.

// The number of window taps in the range [low, high).
static inline int countTapsInRange(int start, int tapCount, int dilation, int low, int high)
{
    return min(tapCount, ceilDivide(high - start, dilation)) - ceilDivide(max(low - start, 0), dilation);
}

#define WEIGHT LOAD(weights, (row % channels * windowHeight + i) * windowWidth + j)
#define TAPS_IN_PLANE                                                                                                  \
    (countTapsInRange(top, windowHeight, dilationY, 0, height) *                                                       \
     countTapsInRange(left, windowWidth, dilationX, 0, width))
#define TAPS_WITH_PADDING                                                                                              \
    (countTapsInRange(top, windowHeight, dilationY, top, height + padBottom) *                                         \
     countTapsInRange(left, windowWidth, dilationX, left, width + padRight))

KERNEL
{
    const int row = CHUNK_ROW;
    const int plane = row / multiplier;
    const int count = 1;
    FOR_CHUNK(column) {
        const int top = column / outputWidth * strideY - padTop;
        const int left = column % outputWidth * strideX - padLeft;
        float total = IDENTITY;
        float compensation = 0;
        for (int i = 0; i < windowHeight; ++i) {
            for (int j = 0; j < windowWidth; ++j) {
                const int v = top + i * dilationY;
                const int u = left + j * dilationX;
                if (v >= 0 && v < height && u >= 0 && u < width) {
                    const float e = LOAD(planes, (plane * height + v) * width + u);
                    if (LONG_SUM)
                        addCompensated(&total, &compensation, TERM);
                    else
                        total = COMBINE(total, TERM);
                }
            }
        }
        value x = RESULT;
        FINISH();
    }
}
