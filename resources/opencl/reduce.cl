// Each work-group reduces `length` elements of x to one element of y, and stores RESULT, an expression of `total`.
// `total` is the sum of the TERM of each ELEMENT or, if COMBINE is defined, their reduction starting from IDENTITY. The
// kept axes and the reduced axes each form a loop nest.

#define ELEMENT                                                                                                        \
    LOAD(x, baseOffset + (ONE_LOOP ? i * reducedStrides.s0 : computeOffset(i, reducedSizes, reducedStrides)))

KERNEL
{
    local float laneValues[LANES];
    const int baseOffset = computeOffset(GROUP, keptSizes, keptStrides);
#ifdef COMBINE
    float total = IDENTITY;
    FOR_EACH(i, length) {
        const float term = TERM;
        total = COMBINE(total, term);
    }
    ACROSS_LANES(total, COMBINE)
#else
    SUM_OVER(total, i, length, TERM)
#endif
    if (LANE == 0)
        STORE(y, GROUP, RESULT);
}
