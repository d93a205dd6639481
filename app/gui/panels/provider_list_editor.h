#pragma once

#include "backends/runtime/external_runtime.h"
#include "core/report/runtime_selection.h"

#include <QWidget>

class QComboBox;
class QLineEdit;
class QListWidget;
class QPlainTextEdit;
class QPushButton;

namespace placelens::gui {

/// Edits an ordered list of execution providers. The fields beside the list show the current provider.
class ProviderListEditor : public QWidget
{
public:
    explicit ProviderListEditor(const std::vector<RuntimeProvider>& providers);

    /// Throws Error if a provider has no name, or a line of its options is not KEY=VALUE.
    std::vector<RuntimeProvider> getProviders() const;
    /// Offers `providers` in the name field.
    void setAvailableProviders(std::vector<RuntimeDescription::Provider> providers);
    void setBrowseEnabled(bool isEnabled);

private:
    QWidget* makeListPane();
    QWidget* makeFieldPane();
    void appendItem(const RuntimeProvider& provider);
    void addProvider();
    void moveCurrentItemUp();
    void loadCurrentItem();
    void storeCurrentItem();

    QListWidget* m_listWidget;
    QComboBox* m_nameComboBox;
    QLineEdit* m_pluginEdit;
    QPlainTextEdit* m_optionsEdit;
    QPushButton* m_browseButton = nullptr;
    QWidget* m_fieldPane = nullptr;
    std::vector<RuntimeDescription::Provider> m_availableProviders;
    bool m_isLoading = false; // Set while the fields change without the user's input.
};

} // namespace placelens::gui
