// Prepended to every kernel. The host generates the prelude before this file: PARAMETERS, which declares the tensors
// and scalars that a kernel's header comment lists, and the upper-case macros that specialise the kernel. Every launch
// is one-dimensional, in work-groups of LANES work-items.

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define UNROLLED _Pragma("unroll") for
#define KERNEL kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void run(PARAMETERS)
#define GROUP ((int)get_group_id(0))
#if LANES == 1
#define LANE 0
#else
#define LANE ((int)get_local_id(0))
#endif

// Arithmetic is in float, VECTOR elements at a time. Half is only a storage type, and so needs no extension.
#ifndef VECTOR
#define VECTOR 1
#endif
#if VECTOR == 1
typedef float value;
#define loadFloats(p) (*(p))
#define storeFloats(x, p) (*(p) = (x))
#define loadHalves(p) vload_half(0, p)
#define storeHalves(x, p) vstore_half(x, 0, p)
#else
typedef JOIN(float, VECTOR) value;
#define loadFloats(p) JOIN(vload, VECTOR)(0, p)
#define storeFloats(x, p) JOIN(vstore, VECTOR)(x, 0, p)
#define loadHalves(p) JOIN(vload_half, VECTOR)(0, p)
#define storeHalves(x, p) JOIN(vstore_half, VECTOR)(x, 0, p)
#endif

#define loadScalarFloats(p) (*(p))
#define storeScalarFloats(x, p) (*(p) = (x))
#define loadScalarIntegers loadScalarFloats
#define storeScalarIntegers storeScalarFloats
#define loadScalarHalves(p) vload_half(0, p)
#define storeScalarHalves(x, p) vstore_half((float)(x), 0, p)

// Loads or stores the first `count` elements of a vector. A gather pads the vector with its last element.
#define DEFINE_VECTOR_ACCESS(kind, type)                                                                               \
    static inline value gather##kind(global const type* address, int stride, int count)                                \
    {                                                                                                                  \
        if (stride == 1 && count == VECTOR)                                                                            \
            return load##kind(address);                                                                                \
        float elements[VECTOR];                                                                                        \
        UNROLLED (int i = 0; i < VECTOR; ++i)                                                                          \
            elements[i] = loadScalar##kind(address + min(i, count - 1) * stride);                                      \
        return loadFloats(elements);                                                                                   \
    }                                                                                                                  \
    static inline void scatter##kind(value x, global type* address, int count)                                         \
    {                                                                                                                  \
        if (count == VECTOR) {                                                                                         \
            store##kind(x, address);                                                                                   \
            return;                                                                                                    \
        }                                                                                                              \
        float elements[VECTOR];                                                                                        \
        storeFloats(x, elements);                                                                                      \
        for (int i = 0; i < count; ++i)                                                                                \
            storeScalar##kind(elements[i], address + i);                                                               \
    }
DEFINE_VECTOR_ACCESS(Floats, float)
DEFINE_VECTOR_ACCESS(Halves, half)

#define ADDRESS(t, index) ((global t##Type*)(t##Memory + t##Offset) + (index))
#define LOAD(t, index) JOIN(loadScalar, t##Kind)(ADDRESS(t, index))
#define STORE(t, index, x) JOIN(storeScalar, t##Kind)(x, ADDRESS(t, index))
#define GATHER(t, index, stride, count) JOIN(gather, t##Kind)(ADDRESS(t, index), stride, count)

// Applies EPILOGUE to x, and stores `count` results at (`row`, `column`) of y. EPILOGUE loads through the macros below.
#define FINISH() EPILOGUE JOIN(scatter, yKind)(x, ADDRESS(y, row * columns + column), count)
#define EACH(t) GATHER(t, row * columns + column, 1, count)
#define BY_COLUMN(t) GATHER(t, column, 1, count)
#define BY_ROW(t) LOAD(t, row)
#define BY_CHANNEL(t) LOAD(t, row % channels)
#define SINGLE(t) LOAD(t, 0)

static inline value clipValue(value x, float low, float high)
{
    return x < low ? (value)low : (x > high ? (value)high : x);
}

static inline value computeSquare(value x)
{
    return x * x;
}

static inline value computeSigmoid(value x)
{
    return 1.0f / (1.0f + exp(-x));
}

// OpenCL allows an error of 3 ulp in a quotient or a square root, which a Floor or a Cast turns into a wrong integer.
// On a device without correct rounding, one Newton step makes them exact wherever the result is representable.
static inline value divide(value dividend, value divisor)
{
    const value quotient = dividend / divisor;
    if (CORRECTLY_ROUNDED)
        return quotient;
    const value step = fma(-quotient, divisor, dividend) / divisor;
    return isfinite(step) && step != 0.0f ? quotient + step : quotient;
}

static inline float computeSqrt(float x)
{
    const float root = sqrt(x);
    if (CORRECTLY_ROUNDED)
        return root;
    const float step = fma(-root, root, x) / (2.0f * root);
    return isfinite(step) && step != 0.0f ? root + step : root;
}

// pow() may be off by 16 ulp. Repeated squaring is exact wherever an integer's power is representable.
static inline float computePow(float base, float exponent)
{
    if (exponent == 2.0f)
        return base * base;
    if (!(exponent >= 0.0f && exponent < 128.0f && exponent == trunc(exponent) && base == trunc(base)))
        return pow(base, exponent);
    float result = 1.0f;
    for (int bits = (int)exponent; bits > 0; bits /= 2, base *= base)
        result *= bits % 2 == 1 ? base : 1.0f;
    return result;
}

// Kahan summation: the error of `total` does not grow with the number of terms. `compensation` starts at 0.
static inline void addCompensated(value* total, value* compensation, value term)
{
    const value correctedTerm = term - *compensation;
    const value sum = *total + correctedTerm;
    const value error = (sum - *total) - correctedTerm;
    *compensation = isfinite(error) ? error : (value)0.0f; // Otherwise an infinite total would become NaN.
    *total = sum;
}

static inline int ceilDivide(int dividend, int divisor)
{
    return (dividend + divisor - 1) / divisor;
}

// The memory offset of linear `index` in a loop nest, whose `sizes` and `strides` are innermost first.
static inline int computeOffset(int index, int8 sizes, int8 strides)
{
    int offset = 0;
#define PEEL(axis)                                                                                                     \
    if (index == 0)                                                                                                    \
        return offset;                                                                                                 \
    offset += index % sizes.axis * strides.axis;                                                                       \
    index /= sizes.axis;
    PEEL(s0) PEEL(s1) PEEL(s2) PEEL(s3) PEEL(s4) PEEL(s5) PEEL(s6) PEEL(s7)
    return offset;
}

#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))
#define LARGER(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))

// All-reduces x across the lanes with `combine`. The kernel must declare `local float laneValues[LANES]`.
#if LANES == 1
#define ACROSS_LANES(x, combine)
#else
#define PARTIAL_COUNT ((LANES + 7) / 8)
#define ACROSS_LANES(x, combine)                                                                                       \
    laneValues[LANE] = x;                                                                                              \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                                      \
    if (LANE < PARTIAL_COUNT) {                                                                                        \
        for (int otherLane = LANE + PARTIAL_COUNT; otherLane < LANES; otherLane += PARTIAL_COUNT)                      \
            x = combine(x, laneValues[otherLane]);                                                                     \
        laneValues[LANE] = x;                                                                                          \
    }                                                                                                                  \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                                      \
    x = laneValues[0];                                                                                                 \
    for (int otherLane = 1; otherLane < PARTIAL_COUNT; ++otherLane)                                                    \
        x = combine(x, laneValues[otherLane]);                                                                         \
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

// Distributes the indices from 0 to `length` across the lanes.
#define FOR_EACH(i, length) for (int i = LANE; i < (length); i += LANES)

// Declares `total` in every lane: the sum of `term` over i from 0 to `length`. A lane adds 16 terms at a time, and
// compensates only between those blocks, which costs little.
#define SUM_OVER(total, i, length, term)                                                                               \
    float total = 0;                                                                                                   \
    {                                                                                                                  \
        float compensation = 0;                                                                                        \
        for (int start = 0; start < (length); start += 16 * LANES) {                                                   \
            float blockSum = 0;                                                                                        \
            for (int i = start + LANE, end = min(length, start + 16 * LANES); i < end; i += LANES)                     \
                blockSum += (term);                                                                                    \
            addCompensated(&total, &compensation, blockSum);                                                           \
        }                                                                                                              \
    }                                                                                                                  \
    ACROSS_LANES(total, SUM)

// Each row has `columns` elements, of which each work-group processes `chunk`.
#define CHUNK_ROW (GROUP / ceilDivide(columns, chunk))
#define FOR_CHUNK(i)                                                                                                   \
    for (int start = GROUP % ceilDivide(columns, chunk) * chunk, end = start + min(chunk, columns - start),            \
             i = start + LANE;                                                                                         \
         i < end; i += LANES)
