#include "backends/opencl/tuning/gemm_probe.h"

#include "backends/opencl/probe_data.h"
#include "backends/opencl/programs.h"
#include "backends/opencl/queue.h"
#include "core/model/upcast.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace placelens::opencl {
namespace {

DataType getStorageType(const GemmShape& shape)
{
    return shape.isHalf ? DataType::Float16 : DataType::Float32;
}

MatrixBatch makeDenseMatrices(ValueId id, const GemmShape& shape, std::int64_t rowCount, std::int64_t columnCount,
                              bool isAdjoint)
{
    const Shape strides =
        isAdjoint ? Shape{rowCount * columnCount, 1, rowCount} : Shape{rowCount * columnCount, columnCount, 1};
    return {{id, getStorageType(shape)},
            StridedView({shape.batchSize, rowCount, columnCount}, strides),
            shape.batchSize * rowCount * columnCount};
}

/// Multiplies each matrix by its vector. If `vectors` holds only one vector, that vector is broadcast.
std::vector<double> computeMatrixVectorProducts(const MatrixBatch& matrices, std::span<const float> values,
                                                std::span<const double> vectors)
{
    const Shape shape = matrices.view.getShape();
    const auto columnCount = static_cast<std::size_t>(shape[2]);
    const auto stride = static_cast<std::size_t>(*matrices.view.getStride(2));
    std::vector<double> rowSums;
    for (const std::int64_t rowOffset : matrices.view.computeOuterOffsets(1)) {
        const std::size_t matrixIndex = rowSums.size() / static_cast<std::size_t>(shape[1]);
        const auto vector = vectors.subspan(matrixIndex * columnCount % vectors.size(), columnCount);
        double sum = 0;
        for (std::size_t column = 0; column < columnCount; ++column)
            sum += values[static_cast<std::size_t>(rowOffset) + column * stride] * vector[column];
        rowSums.push_back(sum);
    }
    return rowSums;
}

} // namespace

// Freivalds' algorithm: A·B·w costs two matrix-vector multiplications, and an incorrect element changes its row's sum.
GemmProbe::GemmProbe(const GemmShape& shape)
    : m_lhs(makeDenseMatrices(0, shape, shape.m, shape.k, shape.adjLhs))
    , m_rhs(makeDenseMatrices(1, shape, shape.k, shape.n, shape.adjRhs))
    , m_columnWeights(static_cast<std::size_t>(shape.n))
{
    m_shape = computeGemmShape(m_lhs, m_rhs);
    std::minstd_rand randomEngine(1);
    std::ranges::generate(m_columnWeights, [&] { return static_cast<double>(1 + randomEngine() % 1000); });
    m_expectedRowSums = m_columnWeights;
    for (const MatrixBatch* operand : {&m_rhs, &m_lhs}) {
        std::vector<float> values(static_cast<std::size_t>(operand->elementCount));
        std::ranges::generate(values, [&] { return static_cast<float>(randomEngine() % 3) - 1; });
        m_expectedRowSums = computeMatrixVectorProducts(*operand, values, m_expectedRowSums);
        const Tensor storedTensor = makeFloatTensor(getStorageType(shape), {operand->elementCount}, std::move(values));
        std::shared_ptr<void>& memory = m_deviceBuffers.at(std::get<ValueId>(operand->slot.location));
        memory = allocateDeviceMemory(storedTensor.getBytes().size());
        uploadBytes(storedTensor.getBytes(), {memory.get()});
    }
    m_deviceBuffers[2] =
        allocateDeviceMemory(static_cast<std::size_t>(shape.batchSize * shape.m * shape.n) * sizeof(float));
}

std::function<Microseconds()> GemmProbe::prepareBenchmark(const GemmTile& tile, const GpuLimits& limits) const
{
    LoweredOp loweredOp{.gemmShape = m_shape, .tileChoice = {tile}};
    appendGemm(loweredOp, m_lhs, m_rhs, limits, [&](Launch& launch) {
        launch.addTensor("y", {ValueId{2}, getStorageType(m_shape)}).defineMacro("EPILOGUE", "");
    });
    Kernel kernel;
    attachLaunches(kernel, loweredOp.launches, [&](ValueId id) { return Binding{m_deviceBuffers.at(id)}; });
    const auto scratch = allocateDeviceMemory(loweredOp.scratchBytes);

    const auto resultElementCount = static_cast<std::size_t>(m_shape.batchSize * m_shape.m * m_shape.n);
    uploadBytes(std::vector(resultElementCount * sizeof(float), kNanByte), {m_deviceBuffers[2].get()});
    runTrial(kernel, {.scratch = {scratch.get()}});
    checkResults();
    return [kernel, scratch] {
        kernel.run({.scratch = {scratch.get()}});
        return kernel.awaitTime();
    };
}

void GemmProbe::checkResults() const
{
    const MatrixBatch result = makeDenseMatrices(2, m_shape, m_shape.m, m_shape.n, false);
    const Tensor resultTensor = upcastToFloat32(
        downloadTensor({m_deviceBuffers[2].get()}, {getStorageType(m_shape), Shape{result.elementCount}}));
    if (computeMatrixVectorProducts(result, resultTensor.getValues<float>(), m_columnWeights) != m_expectedRowSums)
        throw KernelFault("fails row checksum validation for the shape {}", formatGemmShape(m_shape));
}

} // namespace placelens::opencl
