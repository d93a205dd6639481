#include "app/gui/tables/row_view.h"

#include "core/report/csv.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QStyledItemDelegate>

namespace placelens::gui {
namespace {

class CellDelegate : public QStyledItemDelegate
{
public:
    explicit CellDelegate(RowModel* model)
        : QStyledItemDelegate(model)
        , m_model(model)
    {}

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& /*index*/) const override
    {
        return {0, option.fontMetrics.height() + 6};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override
    {
        const Cell cell = m_model->getCell(index);
        const bool isNumeric = m_model->tableData().columns[index.column()].isNumeric;
        painter->save();
        if (option.state.testFlag(QStyle::State_Selected))
            painter->fillRect(option.rect, option.palette.highlight());
        QRect textRect = option.rect.adjusted(4, 0, -6, 0);
        if (cell.markColorRole)
            textRect.setLeft(textRect.left() + paintMark(*painter, option, cell));

        QFont font = option.font;
        font.setItalic(cell.fillPattern != FillPattern::Solid);
        painter->setFont(font);
        painter->setPen(
            getColor(cell.fillPattern == FillPattern::Stale ? ColorRole::Muted : cell.colorRole, option.palette));
        // Elide names (column 0) on the left, since they differ by suffix, and other text on the right.
        const Qt::TextElideMode elideMode = index.column() == 0 ? Qt::ElideLeft : Qt::ElideRight;
        painter->drawText(textRect, static_cast<int>(Qt::AlignVCenter | (isNumeric ? Qt::AlignRight : Qt::AlignLeft)),
                          option.fontMetrics.elidedText(cell.toString(), elideMode, textRect.width()));
        painter->restore();
    }

private:
    /// Returns the width in pixels by which the text must be indented.
    static int paintMark(QPainter& painter, const QStyleOptionViewItem& option, const Cell& cell)
    {
        QColor color = getColor(*cell.markColorRole, option.palette);
        if (cell.barFraction) {
            QRectF barRect = option.rect.adjusted(2, 3, -2, -3);
            barRect.setWidth(barRect.width() * std::clamp(*cell.barFraction, 0.0, 1.0));
            color.setAlphaF(cell.fillPattern == FillPattern::Emulated ? 0.45F : 0.33F);
            painter.fillRect(barRect, makeBrush(color, cell.fillPattern));
            return 0;
        }
        painter.fillRect(option.rect.left() + 4, option.rect.center().y() - 3, 8, 8, color);
        return 13;
    }

    const RowModel* m_model;
};

} // namespace

RowView::RowView(Selection& selection, bool followsSelection)
    : m_selection(selection)
    , m_followsSelection(followsSelection)
    , m_model(new RowModel(this))
{
    QTreeView::setModel(m_model);
    setItemDelegate(new CellDelegate(m_model));
    setFrameShape(QFrame::NoFrame);
    setUniformRowHeights(true);
    setAlternatingRowColors(true);
    setAllColumnsShowFocus(true);
    setIndentation(14);
    setSelectionMode(ExtendedSelection);
    header()->setSortIndicator(-1, Qt::AscendingOrder);
    setSortingEnabled(true);

    connect(this, &QTreeView::expanded, this,
            [this](const QModelIndex& index) { m_expandedRows.insert(index.internalId()); });
    connect(this, &QTreeView::collapsed, this,
            [this](const QModelIndex& index) { m_expandedRows.erase(index.internalId()); });
    connect(m_model, &RowModel::modelAboutToBeReset, this, &RowView::saveViewState);
    connect(m_model, &RowModel::modelReset, this, &RowView::restoreViewState);
    connect(&selection, &Selection::changed, this, [this](const QObject* origin) {
        if (origin != this)
            syncSelection(true);
    });
}

void RowView::setTableData(TableData tableData)
{
    const bool isFirstUpdate = m_model->columnCount() == 0;
    setRootIsDecorated(
        std::ranges::any_of(tableData.entries, [](const TableData::Entry& entry) { return entry.parent != kNoRow; }));
    m_model->setTableData(std::move(tableData));
    for (int column = 0; column < m_model->columnCount(); ++column) {
        if (isFirstUpdate)
            setColumnWidth(column, getPreferredWidth(column));
        setColumnHidden(column, m_model->tableData().columns[column].isHidden);
    }
    if (isFirstUpdate)
        m_autoNameColumnWidth = columnWidth(0);
    fitNameColumn();
}

int RowView::getPreferredWidth(int column) const
{
    return m_model->tableData().columns[column].widthInDigits * fontMetrics().horizontalAdvance('0') + 12;
}

void RowView::fitNameColumn()
{
    if (m_model->columnCount() == 0 || columnWidth(0) != m_autoNameColumnWidth)
        return;
    // Size the name column so that all columns up to `widestColumnIndex` (the free-text column) fit in the view.
    const std::vector<TableData::Column>& columns = m_model->tableData().columns;
    const auto widestColumnIndex =
        std::ranges::max_element(columns, {}, &TableData::Column::widthInDigits) - columns.begin();
    int availableWidth = width() - style()->pixelMetric(QStyle::PM_ScrollBarExtent);
    for (int column = 1; column <= widestColumnIndex; ++column)
        availableWidth -= columnWidth(column);
    m_autoNameColumnWidth =
        std::clamp(std::min(availableWidth, width() * 3 / 10), getPreferredWidth(0), 2 * getPreferredWidth(0));
    setColumnWidth(0, m_autoNameColumnWidth);
}

void RowView::resizeEvent(QResizeEvent* event)
{
    fitNameColumn();
    QTreeView::resizeEvent(event);
}

void RowView::setEmptyText(const QString& text)
{
    m_emptyText = text;
    viewport()->update();
}

void RowView::clearExpansionState()
{
    m_expandedRows.clear();
}

void RowView::saveViewState()
{
    m_currentRow = currentIndex().isValid() ? currentIndex().internalId() : kNoRow;
    m_scrollOffset = verticalScrollBar()->value();
}

void RowView::restoreViewState()
{
    const QScopedValueRollback syncGuard(m_isSyncing, true);
    for (const RowId row : std::set(m_expandedRows))
        expand(m_model->findIndex(row));
    syncSelection(false);
    setAutoScroll(false);
    selectionModel()->setCurrentIndex(m_model->findIndex(m_currentRow), QItemSelectionModel::NoUpdate);
    setAutoScroll(true);
    executeDelayedItemsLayout();
    verticalScrollBar()->setValue(m_scrollOffset);
}

/// Appends the selected descendants of `parent` to `ranges`. Returns whether `parent` is selected, which for a group
/// requires all of its children to be selected.
bool RowView::collectSelectedRanges(RowId parent, QItemSelection& ranges) const
{
    const std::span<const TableData::Entry> children = m_model->getChildren(parent);
    if (children.empty())
        return parent != kNoRow && std::ranges::any_of(m_model->tableData().getRowOps(parent),
                                                       [&](NodeId op) { return m_selection.contains(op); });
    std::size_t rangeStart = 0;
    for (std::size_t i = 0; i <= children.size(); ++i) {
        if (i < children.size() && collectSelectedRanges(children[i].id, ranges))
            continue;
        if (rangeStart < i)
            ranges.select(m_model->findIndex(children[rangeStart].id),
                          m_model->findIndex(children[i - 1].id, m_model->columnCount() - 1));
        if (i < children.size())
            rangeStart = i + 1;
    }
    return rangeStart == 0;
}

void RowView::syncSelection(bool scrollToSelection)
{
    if (!m_followsSelection)
        return;
    const QScopedValueRollback syncGuard(m_isSyncing, true);
    QItemSelection ranges;
    if (!m_selection.ops().empty())
        collectSelectedRanges(kNoRow, ranges);
    // Reset first: QItemSelectionModel takes quadratic time to diff two large selections.
    selectionModel()->reset();
    selectionModel()->select(ranges, QItemSelectionModel::Select);
    if (scrollToSelection && !ranges.isEmpty()) {
        const QModelIndex firstIndex = (rootIsDecorated() ? ranges.last() : ranges.first()).topLeft();
        selectionModel()->setCurrentIndex(firstIndex, QItemSelectionModel::NoUpdate);
        scrollTo(firstIndex);
    }
    viewport()->update();
}

std::vector<RowId> RowView::getSelectedRows() const
{
    std::vector<RowId> rows;
    for (const QItemSelectionRange& range : selectionModel()->selection()) {
        for (int row = range.top(); row <= range.bottom(); ++row)
            rows.push_back(m_model->index(row, 0, range.parent()).internalId());
    }
    return rows;
}

void RowView::selectionChanged(const QItemSelection& selected, const QItemSelection& deselected)
{
    if (m_isSyncing)
        return;
    QTreeView::selectionChanged(selected, deselected);
    std::vector<NodeId> ops;
    for (const RowId row : getSelectedRows())
        ops.append_range(m_model->tableData().getRowOps(row));
    m_selection.setOps(std::move(ops), this);
}

QString RowView::formatSelectionAsTsv() const
{
    const std::vector<TableData::Column>& columns = m_model->tableData().columns;
    QStringList fields;
    for (const TableData::Column& column : columns)
        fields << column.title;
    QString text = fields.join('\t') + '\n';
    for (const RowId row : getSelectedRows()) {
        fields.clear();
        for (const TableData::Column& column : columns) {
            const Cell cell = column.makeCell(row);
            fields << (cell.number ? cell.toString() : Cell{escapeFormula(cell.text)}.toString());
        }
        text += fields.join('\t') + '\n';
    }
    return text;
}

void RowView::keyPressEvent(QKeyEvent* event)
{
    if (event->matches(QKeySequence::Copy))
        QApplication::clipboard()->setText(formatSelectionAsTsv());
    else
        QTreeView::keyPressEvent(event);
}

void RowView::paintEvent(QPaintEvent* event)
{
    QTreeView::paintEvent(event);
    if (m_model->rowCount() > 0)
        return;
    QPainter painter(viewport());
    painter.setPen(getColor(ColorRole::Muted, palette()));
    painter.drawText(viewport()->rect().adjusted(24, 0, -24, 0), Qt::AlignCenter | Qt::TextWordWrap, m_emptyText);
}

} // namespace placelens::gui
