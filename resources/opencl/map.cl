// y = EXPRESSION, element by element: arithmetic, casts and strided copies. The rows form a loop nest with `sizes`.
// Each tensor t has an offset tStart, loop strides tStrides and a column stride tStep. LOCATE expands ROW_OF for each
// tensor, and EXPRESSION loads through AT.

#define ROW_OF(t) const int t##Row = t##Start + computeOffset(row, sizes, t##Strides);
#define AT(t) LOAD(t, t##Row + column * t##Step)

KERNEL
{
    const int row = CHUNK_ROW;
    LOCATE
    FOR_CHUNK(column) {
        STORE(y, yRow + column * yStep, EXPRESSION);
    }
}
