#include "app/gui/style/widgets.h"

#include <QBoxLayout>
#include <QEvent>
#include <QFileDialog>
#include <QLabel>
#include <QPushButton>

namespace placelens::gui {
namespace {

QFileDialog* makeFileDialog(QWidget* parent, const QString& title, const QString& filters,
                            const FileSelectedCallback& onSelected)
{
    auto* dialog = new QFileDialog(parent, title, {}, filters);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    QObject::connect(dialog, &QFileDialog::fileSelected, parent, onSelected, Qt::QueuedConnection);
    return dialog;
}

} // namespace

Refresher::Refresher(QWidget* widget, std::function<void()> refreshCallback)
    : QObject(widget)
    , m_widget(widget)
    , m_refreshCallback(std::move(refreshCallback))
{
    widget->installEventFilter(this);
}

void Refresher::requestRefresh()
{
    m_isStale = !m_widget->isVisible();
    if (!m_isStale)
        m_refreshCallback();
}

bool Refresher::eventFilter(QObject* /*watched*/, QEvent* event)
{
    if (event->type() == QEvent::PaletteChange || (event->type() == QEvent::Show && m_isStale))
        requestRefresh();
    return false;
}

Refresher& installRefresher(QWidget* widget, std::function<void()> refreshCallback)
{
    return *new Refresher(widget, std::move(refreshCallback));
}

QLabel* makeLabel(const QString& text)
{
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    return label;
}

QPushButton* makeButton(const QString& text, const QString& objectName, std::function<void()> onClicked)
{
    auto* button = new QPushButton(text);
    button->setObjectName(objectName);
    button->setAutoDefault(false);
    QObject::connect(button, &QPushButton::clicked, button, std::move(onClicked));
    return button;
}

QWidget* makeControlRow(std::initializer_list<QWidget*> controls)
{
    auto* row = new QWidget;
    auto* layout = new QHBoxLayout(row);
    layout->setContentsMargins(4, 3, 4, 3);
    layout->setSpacing(4);
    for (QWidget* control : controls) {
        if (control)
            layout->addWidget(control);
        else
            layout->addStretch();
    }
    return row;
}

QVBoxLayout* stackWidgets(QWidget* panel, std::initializer_list<QWidget*> widgets)
{
    auto* layout = new QVBoxLayout(panel);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    for (QWidget* widget : widgets)
        layout->addWidget(widget);
    layout->setStretch(layout->count() - 1, 1);
    return layout;
}

void showOpenFileDialog(QWidget* parent, const QString& title, const QString& filters,
                        const FileSelectedCallback& onSelected)
{
    QFileDialog* dialog = makeFileDialog(parent, title, filters + QObject::tr(";;All files (*)"), onSelected);
    dialog->setFileMode(QFileDialog::ExistingFile);
    dialog->open();
}

void showOpenFilesDialog(QWidget* parent, const QString& title, const QString& filters,
                         const std::function<void(const QStringList&)>& onSelected)
{
    QFileDialog* dialog = makeFileDialog(parent, title, filters, [](const QString&) {});
    dialog->setFileMode(QFileDialog::ExistingFiles);
    QObject::connect(dialog, &QFileDialog::filesSelected, parent, onSelected, Qt::QueuedConnection);
    dialog->open();
}

void showSaveFileDialog(QWidget* parent, const QString& title, const QString& filters, const QString& defaultPath,
                        const FileSelectedCallback& onSelected)
{
    QFileDialog* dialog = makeFileDialog(parent, title, filters, onSelected);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(QFileInfo(defaultPath).suffix());
    dialog->selectFile(defaultPath);
    dialog->open();
}

void showDirectoryDialog(QWidget* parent, const QString& title, const FileSelectedCallback& onSelected)
{
    QFileDialog* dialog = makeFileDialog(parent, title, {}, onSelected);
    dialog->setFileMode(QFileDialog::Directory);
    dialog->open();
}

} // namespace placelens::gui
