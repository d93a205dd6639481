#pragma once

#include "backends/onnxruntime/cost/measurement_store.h"
#include "backends/onnxruntime/cost/operand_source.h"
#include "backends/onnxruntime/placement/submodel.h"
#include "backends/onnxruntime/session/model_session.h"
#include "core/cost/cost_table.h"
#include "core/profile/timing.h"

namespace placelens::ort {

/// The result of running some nodes as a model of their own.
struct OpMeasurement
{
    enum class Outcome : std::uint8_t { Timed, Declined, Failed };

    Outcome outcome = Outcome::Timed;
    Timing time;         // If timed. Excludes the fixed cost of a run.
    std::string message; // Otherwise, the runtime's warning or error, if any.
    bool isDisturbed = false;
};

/// Measures ops and transfers in sessions of their own, once for each structure, and stores the results.
class OpTimer
{
public:
    explicit OpTimer(SessionContext context);

    const SessionContext& getContext() const { return m_context; }
    MeasurementStore& getStore() { return m_store; }

    /// `nodes` must be in topological order, and have known sizes. The providers decline them if `anchor` falls back to
    /// the CPU.
    OpMeasurement measureNodes(const SubmodelExtractor& extractor, OperandSource& operands,
                               std::span<const NodeId> nodes, NodeId anchor, Device device);

    /// Interpolates between the transfers of the two nearest measured sizes. A download includes the wait for the
    /// device. Empty if the providers cannot run the probe model.
    TransferCost estimateTransfer(double byteCount);

private:
    struct ProbeTimes;

    ProbeTimes measureProbe(Device device, std::int64_t byteCount, int opCount);
    /// Returns the fixed cost of a run, and the cost of one more op on a tiny tensor.
    std::pair<Microseconds, Microseconds> measureOverheads(Device device);

    SessionContext m_context;
    MeasurementStore m_store;
};

} // namespace placelens::ort
