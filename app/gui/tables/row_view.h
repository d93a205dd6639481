#pragma once

#include "app/gui/session/selection.h"
#include "app/gui/tables/row_model.h"

#include <QTreeView>

#include <set>

namespace placelens::gui {

/// A table with cost bars, whose rows select ops. Preserves the view state across setTableData().
class RowView : public QTreeView
{
public:
    /// If `followsSelection` is false, the view writes to `selection` but does not reflect changes from other views.
    RowView(Selection& selection, bool followsSelection);

    void setTableData(TableData tableData);
    void setEmptyText(const QString& text);
    void clearExpansionState();
    std::vector<RowId> getSelectedRows() const;
    /// Returns the column titles and the selected rows as tab-separated values.
    QString formatSelectionAsTsv() const;

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void selectionChanged(const QItemSelection& selected, const QItemSelection& deselected) override;

private:
    int getPreferredWidth(int column) const;
    void fitNameColumn();
    void saveViewState();
    void restoreViewState();
    void syncSelection(bool scrollToSelection);
    bool collectSelectedRanges(RowId parent, QItemSelection& ranges) const;

    Selection& m_selection;
    bool m_followsSelection;
    RowModel* m_model;
    QString m_emptyText;
    std::set<RowId> m_expandedRows;
    RowId m_currentRow = kNoRow;
    int m_scrollOffset = 0;
    int m_autoNameColumnWidth = 0; // Last automatic width; a different width means that the user resized the column.
    bool m_isSyncing = false;
};

} // namespace placelens::gui
