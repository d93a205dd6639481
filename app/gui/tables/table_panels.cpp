#include "app/gui/tables/table_panels.h"

#include "app/gui/session/edits.h"
#include "app/gui/session/op_filter.h"
#include "app/gui/style/formatting.h"
#include "app/gui/style/widgets.h"
#include "app/gui/tables/report_rows.h"
#include "app/gui/tables/row_view.h"
#include "app/service/provider_registry.h"

#include <QCheckBox>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

namespace placelens::gui {
namespace {

void addPinFromText(Session& session, const QString& text)
{
    editRequest(session, QObject::tr("Add a pin"),
                [&](Request& request) { request.pins.push_back(parseCheckedPin(text.trimmed().toStdString())); });
}

void removePinRows(Session& session, const std::vector<RowId>& rows)
{
    const std::vector<Pin>& displayedPins = session.snapshot()->report->request.pins;
    Request request = session.request();
    for (const RowId row : rows)
        std::erase(request.pins, displayedPins[row]);
    session.pushEdit(QObject::tr("Remove %1").arg(formatCountText(rows.size(), "pin")), std::move(request));
}

} // namespace

QWidget* makeOpPanel(Session& session)
{
    auto* filterEdit = new QLineEdit;
    filterEdit->setObjectName("opFilter");
    filterEdit->setPlaceholderText(QObject::tr("Filter by name, type, device or reason"));
    filterEdit->setClearButtonEnabled(true);
    auto* groupingComboBox = new QComboBox;
    groupingComboBox->setObjectName("grouping");
    groupingComboBox->addItems({QObject::tr("No groups"), QObject::tr("By module"), QObject::tr("By op type")});
    auto* foldedCheckBox = new QCheckBox(QObject::tr("Folded"));
    foldedCheckBox->setObjectName("showFolded");
    foldedCheckBox->setToolTip(QObject::tr("Also list the constant-folded ops."));
    QLabel* countLabel = makeLabel();

    auto* view = new RowView(session.selection(), true);
    view->setObjectName("opTable");
    view->setEmptyText(QObject::tr("No op matches the filter."));
    view->sortByColumn(kEstimateColumn, Qt::DescendingOrder);
    QObject::connect(groupingComboBox, &QComboBox::currentIndexChanged, view, &RowView::clearExpansionState);

    auto* panel = new QWidget;
    stackWidgets(panel, {makeControlRow({filterEdit, countLabel, groupingComboBox, foldedCheckBox}), view});
    const auto refreshTable = [=, &session] {
        if (!session.snapshot())
            return;
        const std::vector<NodeId> visibleOps =
            findOps(*session.snapshot(), filterEdit->text(), foldedCheckBox->isChecked());
        view->setTableData(
            makeOpTable(session.snapshot(), visibleOps, static_cast<Grouping>(groupingComboBox->currentIndex())));
        countLabel->setText(formatCountText(visibleOps.size(), "op"));
    };
    installRefresher(panel, refreshTable)
        .refreshOn(&session, &Session::changed)
        .refreshOn(filterEdit, &QLineEdit::textChanged)
        .refreshOn(groupingComboBox, &QComboBox::currentIndexChanged)
        .refreshOn(foldedCheckBox, &QCheckBox::toggled);
    return panel;
}

QWidget* makeTransferPanel(Session& session)
{
    auto* view = new RowView(session.selection(), false);
    view->setObjectName("transferTable");
    view->setEmptyText(QObject::tr("This plan has no transfers between devices."));
    view->sortByColumn(2, Qt::DescendingOrder);
    installRefresher(view, [view, &session] {
        if (session.snapshot())
            view->setTableData(makeTransferTable(session.snapshot()));
    }).refreshOn(&session, &Session::changed);
    return view;
}

QWidget* makePinPanel(Session& session)
{
    auto* view = new RowView(session.selection(), false);
    view->setObjectName("pinTable");
    view->setEmptyText(
        QObject::tr("No pins. Select ops and press C for the CPU or A for the accelerator, or type a pattern above."));
    auto* patternEdit = new QLineEdit;
    patternEdit->setObjectName("pinPattern");
    patternEdit->setPlaceholderText(QObject::tr("*/attention/*=cpu, type:MatMul=nnpa or index:12=cpu"));
    QPushButton* addButton = makeButton(QObject::tr("Add"), "addPin",
                                        [patternEdit, &session] { addPinFromText(session, patternEdit->text()); });
    QObject::connect(patternEdit, &QLineEdit::returnPressed, addButton, &QPushButton::click);
    QPushButton* removeButton = makeButton(QObject::tr("Remove"), "removePins",
                                           [view, &session] { removePinRows(session, view->getSelectedRows()); });
    const auto updateRemoveButton = [=] { removeButton->setEnabled(view->selectionModel()->hasSelection()); };
    QObject::connect(view->selectionModel(), &QItemSelectionModel::selectionChanged, removeButton, updateRemoveButton);

    auto* panel = new QWidget;
    stackWidgets(panel, {makeControlRow({patternEdit, addButton, removeButton}), view});
    installRefresher(panel, [=, &session] {
        if (session.snapshot())
            view->setTableData(makePinTable(session.snapshot()));
        updateRemoveButton();
    }).refreshOn(&session, &Session::changed);
    return panel;
}

} // namespace placelens::gui
