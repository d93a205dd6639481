// Gathers slices of `columns` elements at `count` indices from x, a batch of tables of `entries` slices each. An
// out-of-range index sets `fault`.

KERNEL
{
    const int row = CHUNK_ROW;
    const long index = LOAD(indices, row % count);
    if (index < -entries || index >= entries) {
        STORE(fault, 0, 1);
        return;
    }
    const int source = row / count * entries + (int)(index < 0 ? index + entries : index);
    FOR_CHUNK(column)
        STORE(y, row * columns + column, LOAD(x, source * columns + column));
}
