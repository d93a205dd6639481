#include "app/gui/panels/provider_list_editor.h"

#include "app/gui/style/formatting.h"
#include "app/gui/style/widgets.h"
#include "core/base/error.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QScopedValueRollback>

namespace placelens::gui {
namespace {

constexpr int kPluginPathRole = Qt::UserRole;
constexpr int kOptionsTextRole = Qt::UserRole + 1;

} // namespace

ProviderListEditor::ProviderListEditor(const std::vector<RuntimeProvider>& providers)
    : m_listWidget(new QListWidget)
    , m_nameComboBox(new QComboBox)
    , m_pluginEdit(new QLineEdit)
    , m_optionsEdit(new QPlainTextEdit)
{
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(makeListPane());
    layout->addWidget(makeFieldPane(), 1);
    for (const RuntimeProvider& provider : providers)
        appendItem(provider);
    m_listWidget->setCurrentRow(0);
    loadCurrentItem();
    connect(m_listWidget, &QListWidget::currentItemChanged, this, &ProviderListEditor::loadCurrentItem);
}

QWidget* ProviderListEditor::makeListPane()
{
    m_listWidget->setObjectName("providerList");
    m_listWidget->setAccessibleName(tr("Providers"));
    m_listWidget->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    QWidget* buttonRow =
        makeControlRow({makeButton(tr("Add"), "addProvider", [this] { addProvider(); }),
                        makeButton(tr("Remove"), "removeProvider",
                                   [this] { delete m_listWidget->takeItem(m_listWidget->currentRow()); }),
                        makeButton(tr("Move up"), "moveProviderUp", [this] { moveCurrentItemUp(); })});
    buttonRow->layout()->setContentsMargins({});
    auto* pane = new QWidget;
    auto* layout = new QVBoxLayout(pane);
    layout->setContentsMargins({});
    layout->addWidget(m_listWidget, 1);
    layout->addWidget(buttonRow);
    return pane;
}

QWidget* ProviderListEditor::makeFieldPane()
{
    m_nameComboBox->setObjectName("providerName");
    m_nameComboBox->setEditable(true);
    m_nameComboBox->setInsertPolicy(QComboBox::NoInsert);
    m_pluginEdit->setObjectName("providerPlugin");
    m_pluginEdit->setPlaceholderText(tr("None for a built-in provider"));
    m_optionsEdit->setObjectName("providerOptions");
    m_optionsEdit->setPlaceholderText(tr("One KEY=VALUE on each line"));
    m_optionsEdit->setTabChangesFocus(true);
    m_optionsEdit->setFixedHeight(5 * fontMetrics().height());
    m_browseButton = makeButton(tr("Browse…"), "browsePlugin", [this] {
        showOpenFileDialog(this, tr("Choose the Provider's Plugin"), tr("Libraries (*.so *.so.*)"),
                           [this](const QString& file) { m_pluginEdit->setText(file); });
    });
    QWidget* pluginRow = makeControlRow({m_pluginEdit, m_browseButton});
    pluginRow->layout()->setContentsMargins({});

    m_fieldPane = new QWidget;
    auto* layout = new QFormLayout(m_fieldPane);
    layout->setContentsMargins({});
    layout->addRow(tr("Name:"), m_nameComboBox);
    layout->addRow(tr("Plugin:"), pluginRow);
    layout->addRow(tr("Options:"), m_optionsEdit);
    connect(m_nameComboBox, &QComboBox::editTextChanged, this, &ProviderListEditor::storeCurrentItem);
    connect(m_nameComboBox, &QComboBox::activated, this, [this](int index) {
        m_pluginEdit->setText(QString::fromStdString(m_availableProviders.at(index).pluginPath));
    });
    connect(m_pluginEdit, &QLineEdit::textChanged, this, &ProviderListEditor::storeCurrentItem);
    connect(m_optionsEdit, &QPlainTextEdit::textChanged, this, &ProviderListEditor::storeCurrentItem);
    return m_fieldPane;
}

std::vector<RuntimeProvider> ProviderListEditor::getProviders() const
{
    std::vector<RuntimeProvider> providers;
    for (int row = 0; row < m_listWidget->count(); ++row) {
        const QListWidgetItem& item = *m_listWidget->item(row);
        RuntimeProvider provider{item.text().trimmed().toStdString(),
                                 item.data(kPluginPathRole).toString().trimmed().toStdString()};
        if (provider.name.empty())
            throw Error("provider {} has no name. Enter one, or remove the provider.", row + 1);
        for (const QString& line : item.data(kOptionsTextRole).toString().split('\n')) {
            if (line.trimmed().isEmpty())
                continue;
            auto [key, value] = parseProviderOption(line.trimmed().toStdString());
            provider.options[key] = std::move(value);
        }
        providers.push_back(std::move(provider));
    }
    return providers;
}

void ProviderListEditor::setAvailableProviders(std::vector<RuntimeDescription::Provider> providers)
{
    const QScopedValueRollback loadGuard(m_isLoading, true);
    m_availableProviders = std::move(providers);
    m_nameComboBox->clear();
    for (const RuntimeDescription::Provider& provider : m_availableProviders)
        m_nameComboBox->addItem(toDisplayText(provider.name));
    loadCurrentItem();
}

void ProviderListEditor::setBrowseEnabled(bool isEnabled)
{
    m_browseButton->setEnabled(isEnabled);
}

void ProviderListEditor::appendItem(const RuntimeProvider& provider)
{
    QStringList optionLines;
    for (const auto& [key, value] : provider.options)
        optionLines << QString::fromStdString(key) + '=' + QString::fromStdString(value);
    auto* item = new QListWidgetItem(QString::fromStdString(provider.name));
    item->setData(kPluginPathRole, QString::fromStdString(provider.pluginPath));
    item->setData(kOptionsTextRole, optionLines.join('\n'));
    m_listWidget->addItem(item);
}

/// Adds the first available provider that is not in the list, or else an empty one.
void ProviderListEditor::addProvider()
{
    const auto unlisted = std::ranges::find_if(m_availableProviders, [&](const RuntimeDescription::Provider& provider) {
        return m_listWidget->findItems(QString::fromStdString(provider.name), Qt::MatchExactly).isEmpty();
    });
    appendItem(unlisted == m_availableProviders.end() ? RuntimeProvider()
                                                      : RuntimeProvider{unlisted->name, unlisted->pluginPath});
    m_listWidget->setCurrentRow(m_listWidget->count() - 1);
    m_nameComboBox->setFocus();
}

void ProviderListEditor::moveCurrentItemUp()
{
    if (const int row = m_listWidget->currentRow(); row > 0)
        m_listWidget->model()->moveRow({}, row, {}, row - 1);
}

void ProviderListEditor::loadCurrentItem()
{
    const QScopedValueRollback loadGuard(m_isLoading, true);
    const QModelIndex index = m_listWidget->currentIndex(); // An invalid index has empty data.
    m_fieldPane->setEnabled(index.isValid());
    m_nameComboBox->setCurrentIndex(m_nameComboBox->findText(index.data().toString()));
    m_nameComboBox->setEditText(index.data().toString());
    m_pluginEdit->setText(index.data(kPluginPathRole).toString());
    m_optionsEdit->setPlainText(index.data(kOptionsTextRole).toString());
}

void ProviderListEditor::storeCurrentItem()
{
    QListWidgetItem* item = m_listWidget->currentItem();
    if (!item || m_isLoading)
        return;
    item->setText(m_nameComboBox->currentText());
    item->setData(kPluginPathRole, m_pluginEdit->text());
    item->setData(kOptionsTextRole, m_optionsEdit->toPlainText());
}

} // namespace placelens::gui
