#include "core/placement/budget_program.h"

#include <Highs.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

namespace placelens {
namespace {

constexpr HighsInt kMaxSearchNodeCount = 2000;
constexpr double kPicosecondsPerUnit = 1e6;

double toProgramUnits(MinCut::Capacity cost)
{
    return static_cast<double>(cost) / kPicosecondsPerUnit;
}

/// A cut as a mixed-integer program: a column per vertex, which is 1 on the source's side, and then auxiliary columns.
class CutProgram
{
public:
    /// The candidates that are not free must be fixed in `cut`.
    CutProgram(const MinCut& cut, std::span<const MinCut::Vertex> freeVertices)
        : m_cut(cut)
        , m_freeVertices(freeVertices)
    {
        m_program.a_matrix_.format_ = MatrixFormat::kRowwise;
        for (MinCut::Vertex vertex = 0; vertex < cut.getVertices().size(); ++vertex)
            addVertex(vertex);
        for (const MinCut::Vertex vertex : freeVertices)
            m_program.integrality_[vertex] = HighsVarType::kInteger;
        for (const MinCut::Edge& edge : cut.getEdges()) {
            if (cut.getFixedSide(edge.from) == false || cut.getFixedSide(edge.to) == true)
                continue;
            Terms terms = {{static_cast<HighsInt>(edge.from), 1}, {static_cast<HighsInt>(edge.to), -1}};
            if (edge.capacity != MinCut::kInfiniteCapacity)
                terms[addColumn(toProgramUnits(edge.capacity))] = -1;
            addRow(terms, 0);
        }
    }

    void addMemoryRows(const BudgetProblem& problem)
    {
        std::vector<bool> isFixedOnSourceSide(m_cut.getVertices().size());
        for (const MinCut::Vertex vertex : problem.candidates)
            isFixedOnSourceSide[vertex] = m_cut.getFixedSide(vertex) == true;
        const std::vector<std::int64_t> fixedExcessBytes = problem.computeExcessBytes(isFixedOnSourceSide);

        // Sizes are fractions of the largest right-hand side, which keeps the matrix well scaled.
        const auto unitBytes = static_cast<double>(std::max<std::int64_t>(-std::ranges::min(fixedExcessBytes), 1));
        const std::size_t stepCount = fixedExcessBytes.size();
        std::map<std::size_t, std::map<HighsInt, std::int64_t>> deltaBytesByStep = {{stepCount, {}}};
        for (const BudgetProblem::Tensor& tensor : problem.tensors) {
            if (const auto column =
                    tensor.isResident(isFixedOnSourceSide) ? std::nullopt : getResidencyColumn(tensor)) {
                deltaBytesByStep[tensor.firstStep][*column] += tensor.bytes;
                deltaBytesByStep[tensor.lastStep + 1][*column] -= tensor.bytes;
            }
        }

        // One row covers the steps between two changes of `liveBytes`. Redundant rows are omitted.
        std::map<HighsInt, std::int64_t> liveBytes;
        std::size_t firstStep = 0;
        for (const auto& [step, deltaBytesByColumn] : deltaBytesByStep) {
            if (!liveBytes.empty())
                addMemoryRow(liveBytes,
                             -std::ranges::max(std::span(fixedExcessBytes).subspan(firstStep, step - firstStep)),
                             unitBytes);
            for (const auto& [column, bytes] : deltaBytesByColumn) {
                liveBytes[column] += bytes;
                if (liveBytes[column] == 0)
                    liveBytes.erase(column);
            }
            firstStep = step;
        }
    }

    BudgetProgramResult solve(const MinCut::Solution& incumbent, MinCut::Capacity acceptedGap) const
    {
        Highs solver;
        solver.setOptionValue("output_flag", false);
        solver.setOptionValue("mip_rel_gap", 0.0);
        solver.setOptionValue("mip_abs_gap", toProgramUnits(acceptedGap));
        solver.setOptionValue("mip_max_nodes", kMaxSearchNodeCount);
        solver.setOptionValue("mip_feasibility_tolerance", 1e-9);
        solver.passModel(m_program);

        std::vector<HighsInt> columns;
        std::vector<double> initialValues;
        for (const MinCut::Vertex vertex : m_freeVertices) {
            columns.push_back(static_cast<HighsInt>(vertex));
            initialValues.push_back(incumbent.onSourceSide[vertex] ? 1 : 0);
        }
        solver.setSolution(static_cast<HighsInt>(columns.size()), columns.data(), initialValues.data());
        solver.run();

        BudgetProgramResult result{incumbent.onSourceSide};
        if (solver.getInfo().primal_solution_status != kSolutionStatusFeasible)
            return result;
        result.lowerBound = std::llround(std::max(solver.getInfo().mip_dual_bound, 0.0) * kPicosecondsPerUnit);
        for (const MinCut::Vertex vertex : m_freeVertices)
            result.onSourceSide[vertex] = solver.getSolution().col_value[vertex] > 0.5;
        return result;
    }

private:
    using Terms = std::map<HighsInt, double>;

    void addVertex(MinCut::Vertex vertex)
    {
        const auto [onSourceSide, onSinkSide] = m_cut.getVertices()[vertex];
        const std::optional<bool> fixedSide = m_cut.getFixedSide(vertex);
        addColumn(fixedSide ? 0 : toProgramUnits(onSourceSide - onSinkSide));
        m_program.offset_ += toProgramUnits(fixedSide == true ? onSourceSide : onSinkSide);
        if (fixedSide)
            m_program.col_lower_.back() = m_program.col_upper_.back() = *fixedSide ? 1 : 0;
    }

    HighsInt addColumn(double cost)
    {
        m_program.col_cost_.push_back(cost);
        m_program.col_lower_.push_back(0);
        m_program.col_upper_.push_back(1);
        m_program.integrality_.push_back(HighsVarType::kContinuous);
        ++m_program.a_matrix_.num_col_;
        return m_program.num_col_++;
    }

    void addRow(const Terms& terms, double upperBound)
    {
        HighsSparseMatrix& matrix = m_program.a_matrix_;
        matrix.index_.append_range(terms | std::views::keys);
        matrix.value_.append_range(terms | std::views::values);
        matrix.start_.push_back(static_cast<HighsInt>(matrix.index_.size()));
        matrix.num_row_ = ++m_program.num_row_;
        m_program.row_lower_.push_back(-kHighsInf);
        m_program.row_upper_.push_back(upperBound);
    }

    void addMemoryRow(const std::map<HighsInt, std::int64_t>& liveBytes, std::int64_t freeBytes, double unitBytes)
    {
        if (std::ranges::fold_left(liveBytes | std::views::values, std::int64_t{0}, std::plus()) <= freeBytes)
            return;
        Terms terms;
        for (const auto& [column, bytes] : liveBytes)
            terms.emplace_hint(terms.end(), column, static_cast<double>(bytes) / unitBytes);
        addRow(terms, static_cast<double>(freeBytes) / unitBytes);
    }

    /// Returns a column that is 1 if any free user of `tensor` is on the source's side. Empty if no user is free.
    std::optional<HighsInt> getResidencyColumn(const BudgetProblem::Tensor& tensor)
    {
        std::set<HighsInt> users;
        for (const MinCut::Vertex user : tensor.users) {
            if (!m_cut.getFixedSide(user))
                users.insert(static_cast<HighsInt>(user));
        }
        if (users.size() <= 1)
            return users.empty() ? std::nullopt : std::optional(*users.begin());
        const auto [entry, isNew] = m_residencyColumns.try_emplace(users);
        if (isNew) {
            entry->second = addColumn(0);
            for (const HighsInt user : users)
                addRow({{user, 1}, {entry->second, -1}}, 0);
        }
        return entry->second;
    }

    const MinCut& m_cut;
    std::span<const MinCut::Vertex> m_freeVertices;
    HighsLp m_program;
    std::map<std::set<HighsInt>, HighsInt> m_residencyColumns;
};

} // namespace

BudgetProgramResult solveBudgetProgram(const BudgetProblem& problem, const MinCut::Solution& incumbent,
                                       std::span<const MinCut::Vertex> freeVertices, MinCut::Capacity acceptedGap)
{
    MinCut cut = problem.cut;
    const std::set<MinCut::Vertex> freeVertexSet(std::from_range, freeVertices);
    for (const MinCut::Vertex vertex : problem.candidates) {
        if (!freeVertexSet.contains(vertex))
            cut.fixSide(vertex, incumbent.onSourceSide[vertex]);
    }
    CutProgram program(cut, freeVertices);
    program.addMemoryRows(problem);
    return program.solve(incumbent, acceptedGap);
}

} // namespace placelens
