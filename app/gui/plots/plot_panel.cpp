#include "app/gui/plots/plot_panel.h"

#include "app/gui/session/edits.h"
#include "app/gui/style/formatting.h"
#include "app/gui/style/widgets.h"

#include <QAction>
#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QRadioButton>
#include <QStackedWidget>

#include <set>

namespace placelens::gui {
namespace {

/// Returns an empty vector unless every token in `text` is a positive integer.
std::vector<std::int64_t> parseSizes(QString text)
{
    std::set<std::int64_t> sizes;
    for (const QString& token : text.replace(',', ' ').split(' ', Qt::SkipEmptyParts))
        sizes.insert(token.toLongLong());
    return sizes.empty() || *sizes.begin() <= 0 ? std::vector<std::int64_t>() : std::vector(sizes.begin(), sizes.end());
}

} // namespace

PlotPanel::PlotPanel(Session& session, QAction* runAction, QAction* importProfileAction)
    : m_session(session)
{
    setDocumentMode(true);
    addAccuracyPlot(runAction, importProfileAction);
    addPlotWithTimeSource(tr("Timeline"), "timeline", makeTimelineChart);
    addPlotWithTimeSource(tr("Op types"), "opTypes", makeOpTypeChart);
    addPlotWithTimeSource(tr("Roofline"), "roofline", makeRooflineChart);
    addSweepPlot();
}

Refresher& PlotPanel::addPlot(const PlotSpec& spec)
{
    auto* view = new ChartView(m_session.selection());
    view->setObjectName(spec.objectName);
    m_views.push_back(view);

    auto* emptyStatePage = new QWidget;
    emptyStatePage->setBackgroundRole(QPalette::Base);
    emptyStatePage->setAutoFillBackground(true);
    QLabel* emptyMessageLabel = makeLabel();
    emptyMessageLabel->setObjectName(spec.objectName + "Reason");
    emptyMessageLabel->setWordWrap(true);
    emptyMessageLabel->setAlignment(Qt::AlignCenter);
    emptyMessageLabel->setForegroundRole(QPalette::PlaceholderText);
    auto* columnLayout = new QVBoxLayout(emptyStatePage);
    columnLayout->addStretch();
    columnLayout->addWidget(emptyMessageLabel);
    if (spec.emptyStateActions)
        columnLayout->addWidget(spec.emptyStateActions);
    columnLayout->addStretch();

    auto* pageStack = new QStackedWidget;
    pageStack->addWidget(emptyStatePage);
    pageStack->addWidget(view);
    auto* page = new QWidget;
    QVBoxLayout* layout = stackWidgets(page, {pageStack});
    if (spec.controls)
        layout->insertWidget(0, spec.controls);
    addTab(page, spec.title);

    const auto refreshPlot = [=, this, chartFactory = spec.chartFactory] {
        view->setChart(m_session.snapshot() ? chartFactory() : Chart());
        emptyMessageLabel->setText(view->chart().emptyMessage);
        pageStack->setCurrentIndex(view->chart().isEmpty() ? 0 : 1);
    };
    return installRefresher(page, refreshPlot).refreshOn(&m_session, &Session::changed);
}

void PlotPanel::addPlotWithTimeSource(const QString& title, const QString& objectName,
                                      Chart (*chartFactory)(const SharedSnapshot&, TimeSource))
{
    auto* estimatedButton = new QRadioButton(tr("Estimated"));
    auto* runTimeButton = new QRadioButton;
    runTimeButton->setObjectName(objectName + "Timed");
    estimatedButton->setChecked(true);
    const auto makeChart = [=, this] {
        runTimeButton->setText(getTimingLabel(*m_session.snapshot()));
        return chartFactory(m_session.snapshot(), runTimeButton->isChecked() ? TimeSource::Run : TimeSource::Estimated);
    };
    addPlot({title, objectName, makeChart, makeControlRow({estimatedButton, runTimeButton, nullptr})})
        .refreshOn(runTimeButton, &QRadioButton::toggled);
}

void PlotPanel::addAccuracyPlot(QAction* runAction, QAction* importProfileAction)
{
    QPushButton* runButton = makeButton(tr("Run"), "runForPlot", [runAction] { runAction->trigger(); });
    QPushButton* importButton =
        makeButton(tr("Import a profile…"), "importForPlot", [=] { importProfileAction->trigger(); });
    QPushButton* useHostButton =
        makeButton(tr("Switch to this machine"), "useHost", [this] { switchTarget(m_session, Request().target); });
    connect(runAction, &QAction::enabledChanged, runButton, &QPushButton::setEnabled);
    const auto makeChart = [=, this] {
        const bool isHostTarget = m_session.snapshot()->report->isLocalTarget;
        runButton->setVisible(isHostTarget);
        importButton->setVisible(!isHostTarget);
        useHostButton->setVisible(!isHostTarget);
        return makeAccuracyChart(m_session.snapshot());
    };
    addPlot({tr("Accuracy"), "accuracy", makeChart, nullptr,
             makeControlRow({nullptr, runButton, importButton, useHostButton, nullptr})});
    setTabToolTip(0, tr("Estimated against measured time"));
}

void PlotPanel::addSweepPlot()
{
    auto* dimComboBox = new QComboBox;
    dimComboBox->setObjectName("sweepDim");
    auto* sizesEdit = new QLineEdit("1 2 4 8 16 32 64 128 256 512");
    sizesEdit->setObjectName("sweepSizes");
    QPushButton* startButton = makeButton(tr("Sweep"), "startSweep", [=, this] {
        if (const std::vector<std::int64_t> parsedSizes = parseSizes(sizesEdit->text()); !parsedSizes.empty())
            m_session.startSweep(
                std::next(m_session.snapshot()->report->dims.begin(), dimComboBox->currentIndex())->first, parsedSizes);
        else
            m_session.showError(
                tr("Invalid sweep sizes “%1”: expected positive integers, such as “1 8 64”.").arg(sizesEdit->text()));
    });
    connect(sizesEdit, &QLineEdit::returnPressed, startButton, &QPushButton::click);
    QWidget* controls = makeControlRow({dimComboBox, sizesEdit, startButton});

    const auto makeChart = [=, this] {
        const Report& report = *m_session.snapshot()->report;
        const QString selectedDim = dimComboBox->currentText();
        dimComboBox->clear();
        for (const auto& [name, size] : report.dims)
            dimComboBox->addItem(toDisplayText(name));
        dimComboBox->setCurrentIndex(dimComboBox->findText(selectedDim) >= 0 ? dimComboBox->findText(selectedDim)
                                                                             : dimComboBox->count() - 1);
        controls->setEnabled(!report.dims.empty());
        Chart chart = m_session.sweep() ? makeSweepChart(*m_session.sweep(), report.request.policy) : Chart();
        chart.emptyMessage =
            report.dims.empty()
                ? tr("This model has no symbolic dimension to sweep.")
                : tr("Press Sweep to see each policy's total at these sizes, and where ops change device.");
        return chart;
    };
    addPlot({tr("Sweep"), "sweep", makeChart, controls}).refreshOn(&m_session, &Session::sweepChanged);
}

bool PlotPanel::checkPlotNotEmpty()
{
    const Chart& chart = m_views[currentIndex()]->chart();
    if (chart.isEmpty())
        m_session.showError(tr("The plot is empty. %1").arg(chart.emptyMessage));
    return !chart.isEmpty();
}

void PlotPanel::saveImage(const QString& file)
{
    m_session.runWithErrorHandler([&] {
        m_views[currentIndex()]->saveImage(file);
        m_session.showInfo(tr("Saved %1.").arg(file));
    });
}

} // namespace placelens::gui
