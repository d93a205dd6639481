// Each work-group computes the softmax, or with LOGARITHM the log-softmax, of `length` elements with `stride`.

KERNEL
{
    local float laneValues[LANES];
    const int rowOffset = GROUP / stride * length * stride + GROUP % stride;

    float maxValue = -INFINITY;
    FOR_EACH(i, length)
        maxValue = fmax(maxValue, LOAD(x, rowOffset + i * stride));
    ACROSS_LANES(maxValue, fmax)

    // fmax ignores a NaN. It propagates to the whole row through `total`, as does the NaN of infinity minus infinity.
    SUM_OVER(total, i, length, exp(LOAD(x, rowOffset + i * stride) - maxValue))

    const float divisor = LOGARITHM ? log(total) : total;
    FOR_EACH(i, length) {
        const float shiftedValue = LOAD(x, rowOffset + i * stride) - maxValue;
        STORE(y, rowOffset + i * stride, LOGARITHM ? shiftedValue - divisor : divide(exp(shiftedValue), divisor));
    }
}
