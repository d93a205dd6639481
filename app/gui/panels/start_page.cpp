#include "app/gui/panels/start_page.h"

#include "app/gui/style/formatting.h"
#include "app/gui/style/widgets.h"
#include "app/service/catalog.h"

#include <QAction>
#include <QBoxLayout>
#include <QComboBox>
#include <QFileInfo>
#include <QLabel>
#include <QPushButton>

namespace placelens::gui {
namespace {

constexpr int kEntryWidth = 380;
constexpr qsizetype kMaxRecentEntries = 5;

QLabel* makeTitleLabel(const QString& text, double scale)
{
    QLabel* label = makeLabel(text);
    QFont font = label->font();
    font.setPointSizeF(font.pointSizeF() * scale);
    font.setBold(true);
    label->setFont(font);
    return label;
}

QLabel* makeHintLabel(const QString& text)
{
    QLabel* label = makeLabel(text);
    label->setForegroundRole(QPalette::PlaceholderText);
    return label;
}

QVBoxLayout* addColumn(QHBoxLayout& columnsLayout, const QString& title)
{
    auto* columnLayout = new QVBoxLayout;
    auto* entriesLayout = new QVBoxLayout;
    columnLayout->setSpacing(6);
    columnLayout->addStrut(kEntryWidth);
    columnLayout->addWidget(makeTitleLabel(title, 1.15));
    columnLayout->addLayout(entriesLayout);
    columnLayout->addStretch();
    columnsLayout.addLayout(columnLayout);
    return entriesLayout;
}

} // namespace

void addTargets(QComboBox& comboBox)
{
    for (const TargetSummary& target : listTargets()) {
        comboBox.addItem(toDisplayText(target.name), QString::fromStdString(target.name));
        comboBox.setItemData(comboBox.count() - 1, makePlainToolTip(toDisplayText(target.description)),
                             Qt::ToolTipRole);
    }
}

StartPage::StartPage(QAction* openAction, QWidget* machineButton, std::function<void(const QString&)> openFile)
    : m_openFile(std::move(openFile))
    , m_targetComboBox(new QComboBox)
{
    setObjectName("startPage");
    setBackgroundRole(QPalette::Base);
    setAutoFillBackground(true);
    m_targetComboBox->setObjectName("startTarget");
    addTargets(*m_targetComboBox);
    m_targetComboBox->setCurrentText(toDisplayText(Request().target));

    auto* logoLabel = new QLabel;
    logoLabel->setPixmap(QIcon(":/icons/placelens.svg").pixmap(64));
    auto* titleLayout = new QVBoxLayout;
    titleLayout->setSpacing(2);
    titleLayout->addWidget(makeTitleLabel("PlaceLens", 2.4));
    titleLayout->addWidget(makeHintLabel(tr("Where each op of an ONNX model should run, why, and how long it takes.")));
    auto* headerLayout = new QHBoxLayout;
    headerLayout->addWidget(logoLabel);
    headerLayout->addLayout(titleLayout, 1);

    QWidget* openRow =
        makeControlRow({makeButton(tr("Open a model…"), "browse", [openAction] { openAction->trigger(); }),
                        makeLabel(tr(" for ")), m_targetComboBox, makeLabel(tr(" on ")), machineButton,
                        makeHintLabel(tr("  or drop a model or a saved placement here.")), nullptr});
    openRow->layout()->setContentsMargins({});

    auto* columnsLayout = new QHBoxLayout;
    QVBoxLayout* samplesLayout = addColumn(*columnsLayout, tr("Samples"));
    for (const SampleSummary& sample : listSamples())
        samplesLayout->addWidget(
            makeEntry(toDisplayText(sample.name), toDisplayText(sample.description), toDisplayText(sample.name)));
    m_recentFilesLayout = addColumn(*columnsLayout, tr("Recent"));

    auto* contentLayout = new QVBoxLayout;
    contentLayout->setSpacing(22);
    contentLayout->addStretch(2);
    contentLayout->addLayout(headerLayout);
    contentLayout->addWidget(openRow);
    contentLayout->addLayout(columnsLayout);
    contentLayout->addStretch(3);
    auto* centringLayout = new QHBoxLayout(this);
    centringLayout->addStretch();
    centringLayout->addLayout(contentLayout);
    centringLayout->addStretch();
}

QWidget* StartPage::makeEntry(const QString& title, const QString& detail, const QString& file)
{
    QPushButton* button = makeButton({}, file, [this, file] { m_openFile(file); });
    button->setAccessibleName(title);
    button->setCursor(Qt::PointingHandCursor);
    QLabel* hintLabel = makeHintLabel(detail);
    hintLabel->setWordWrap(true);
    auto* layout = new QVBoxLayout(button);
    layout->setSpacing(1);
    layout->addWidget(makeTitleLabel(fontMetrics().elidedText(title, Qt::ElideMiddle, kEntryWidth * 4 / 5), 1));
    layout->addWidget(hintLabel);
    button->setFixedSize(kEntryWidth, layout->totalHeightForWidth(kEntryWidth));
    return button;
}

void StartPage::setRecentFiles(const QStringList& files)
{
    while (const std::unique_ptr<QLayoutItem> item{m_recentFilesLayout->takeAt(0)})
        item->widget()->deleteLater();
    for (const QString& file : files.mid(0, kMaxRecentEntries)) {
        const QFileInfo fileInfo(file);
        m_recentFilesLayout->addWidget(makeEntry(
            fileInfo.fileName(), fontMetrics().elidedText(fileInfo.path(), Qt::ElideMiddle, kEntryWidth - 30), file));
    }
    if (files.isEmpty())
        m_recentFilesLayout->addWidget(makeHintLabel(tr("The files that you open will be listed here.")));
}

std::string StartPage::target() const
{
    return m_targetComboBox->currentData().toString().toStdString();
}

} // namespace placelens::gui
