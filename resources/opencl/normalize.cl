// Each work-group normalizes a row of `length` elements to unit variance, after subtracting the mean if CENTRED. AFFINE
// then scales and shifts each result n, with the scale and bias at index PARAMETER.

KERNEL
{
    local float laneValues[LANES];
    const int rowOffset = GROUP * length;

#if CENTRED
    // Rounding the mean to float32 matters if it is far larger than the standard deviation. `residual` is that error.
    SUM_OVER(sum, i, length, LOAD(x, rowOffset + i))
    const float mean = divide(sum, length);
    SUM_OVER(residualSum, i, length, LOAD(x, rowOffset + i) - mean)
    const float residual = divide(residualSum, length);
#define DEVIATION(i) (LOAD(x, rowOffset + i) - mean - residual)
#else
#define DEVIATION(i) LOAD(x, rowOffset + i)
#endif

    SUM_OVER(sumOfSquares, i, length, computeSquare(DEVIATION(i)))
    const float standardDeviation = computeSqrt(divide(sumOfSquares, length) + epsilon);
    FOR_EACH(i, length) {
        const float n = divide(DEVIATION(i), standardDeviation);
        STORE(y, rowOffset + i, AFFINE);
    }
}
