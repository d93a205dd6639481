// im2col: expands the sliding windows, so that a convolution becomes a GEMM. y has a row for each plane of `planes` and
// each tap of the window, and a column for each output pixel.

KERNEL
{
    const int row = CHUNK_ROW;
    const int plane = row / (windowHeight * windowWidth);
    const int top = row / windowWidth % windowHeight * dilationY - padTop;
    const int left = row % windowWidth * dilationX - padLeft;
    FOR_CHUNK(column) {
        const int v = top + column / outputWidth * strideY;
        const int u = left + column % outputWidth * strideX;
        const bool isInside = v >= 0 && v < height && u >= 0 && u < width;
        STORE(y, row * columns + column, isInside ? LOAD(planes, (plane * height + v) * width + u) : 0.0f);
    }
}
