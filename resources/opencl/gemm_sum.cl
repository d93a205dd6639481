// Sums the `slices` partial results of a split-K GEMM, each of `area` elements, and applies the epilogue.

KERNEL
{
    const int row = CHUNK_ROW;
    const int count = 1;
    FOR_CHUNK(column) {
        value x = 0;
        value compensation = 0;
        for (int slice = 0; slice < slices; ++slice)
            addCompensated(&x, &compensation, LOAD(partials, slice * area + row * columns + column));
        FINISH();
    }
}
