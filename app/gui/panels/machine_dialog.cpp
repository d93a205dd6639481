#include "app/gui/panels/machine_dialog.h"

#include "app/gui/panels/provider_list_editor.h"
#include "app/gui/session/edits.h"
#include "app/gui/style/formatting.h"
#include "app/gui/style/widgets.h"
#include "app/service/provider_registry.h"
#include "app/service/runtime_settings.h"
#include "core/base/error.h"
#include "core/base/log.h"

#include <QComboBox>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QSettings>

namespace placelens::gui {
namespace {

constexpr auto kRecentHostsKey = "recentHosts";

void addRecentHost(const std::string& host)
{
    constexpr qsizetype kMaxRecentHosts = 10;
    QStringList hosts = QStringList(QString::fromStdString(host)) + QSettings().value(kRecentHostsKey).toStringList();
    hosts.removeDuplicates();
    hosts.removeAll(QString());
    QSettings().setValue(kRecentHostsKey, hosts.mid(0, kMaxRecentHosts));
}

/// Lists what accepting `selection`, which a file supplied, connects to and loads.
QString describeSavedSelection(const MachineSelection& selection)
{
    QStringList lines{QObject::tr("These settings come from a file. Press OK or Detect only if you trust it.")};
    if (!selection.host.empty())
        lines
            << QObject::tr("PlaceLens then connects to %1 and sends it the model.").arg(toDisplayText(selection.host));
    if (selection.runtime.canLoadCode())
        lines << QObject::tr("PlaceLens then loads these files and options, which can run any code as you:");
    if (!selection.runtime.libraryPath.empty())
        lines << "• " + toDisplayText(selection.runtime.libraryPath);
    for (const RuntimeProvider& provider : selection.runtime.providers) {
        if (!provider.pluginPath.empty())
            lines << "• " + toDisplayText(provider.pluginPath);
        for (const auto& [key, value] : provider.options)
            lines << "• " + toDisplayText(key) + '=' + toDisplayText(value);
    }
    return lines.join('\n');
}

QString describeDetectedRuntime(const RuntimeDescription& runtime)
{
    QStringList lines{QObject::tr("Found version %1 at %2, with %3 besides the CPU.")
                          .arg(toDisplayText(runtime.version), toDisplayText(runtime.libraryPath),
                               formatCountText(runtime.providers.size(), "provider"))};
    for (const RuntimeDescription::Provider& provider : runtime.providers)
        lines << "• " +
                     toDisplayText(provider.devices.empty() ? provider.name : provider.name + ": " + provider.devices);
    return lines.join('\n');
}

class MachineDialog : public QDialog
{
public:
    using SelectionHandler = std::function<void(const MachineSelection&)>;

    /// Without `onAccepted`, the dialog switches `session` to the selection.
    MachineDialog(Session& session, QWidget* parent, const MachineSelection& selection, bool isFromFile,
                  SelectionHandler onAccepted)
        : QDialog(parent)
        , m_session(session)
        , m_onAccepted(std::move(onAccepted))
        , m_providerEditor(new ProviderListEditor(selection.runtime.providers))
    {
        setObjectName("machineDialog");
        setWindowTitle(tr("Machine and Runtime"));
        setAttribute(Qt::WA_DeleteOnClose);
        auto* layout = new QVBoxLayout(this);
        layout->addStrut(kContentWidth);
        layout->setSizeConstraint(QLayout::SetFixedSize);
        if (isFromFile) {
            QLabel* warningLabel = makeMessageLabel("machineWarning");
            showText(*warningLabel, describeSavedSelection(selection), ColorRole::Warning);
            layout->addWidget(warningLabel);
        }
        layout->addWidget(m_form);
        layout->addWidget(m_statusLabel);
        layout->addWidget(makeButtonBox());

        m_formLayout->setContentsMargins({});
        addHostField(selection.host);
        addRuntimeFields(selection.runtime);
        updateControls();
        connect(&session, &Session::progressChanged, this, [this](const QString& stage, double fraction) {
            if (m_job.isPending())
                showStatus(fraction > 0 ? tr("%1… %2%").arg(stage).arg(qRound(100 * fraction)) : stage + "…");
        });
        connect(this, &QDialog::finished, this, [this] { m_job = {}; });
    }

private:
    static constexpr int kContentWidth = 760;

    static QLabel* makeMessageLabel(const QString& objectName)
    {
        QLabel* label = makeLabel();
        label->setObjectName(objectName);
        label->setWordWrap(true);
        label->setFixedWidth(kContentWidth);
        label->setTextInteractionFlags(Qt::TextSelectableByMouse);
        return label;
    }

    void showText(QLabel& label, const QString& text, std::optional<ColorRole> colorRole) const
    {
        QPalette labelPalette = palette();
        if (colorRole)
            labelPalette.setColor(QPalette::WindowText, getColor(*colorRole, palette()));
        label.setPalette(labelPalette);
        label.setText(text);
    }

    void showStatus(const QString& text) { showText(*m_statusLabel, text, std::nullopt); }

    void showError(const QString& message)
    {
        logWarning("The machine dialog shows the error: {}", message.toStdString());
        showText(*m_statusLabel, formatMessageText(stripCliHints(message)), ColorRole::Error);
        updateControls();
    }

    QWidget* makeButtonBox()
    {
        auto* buttonBox = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
        m_okButton = buttonBox->button(QDialogButtonBox::Ok);
        m_okButton->setObjectName("acceptMachine");
        buttonBox->button(QDialogButtonBox::Cancel)->setObjectName("cancelMachine");
        m_detectButton = makeButton(tr("Detect"), "detectMachine", [this] { detectMachine(); });
        m_detectButton->setToolTip(tr("Connect, load the runtime, and list its providers."));
        buttonBox->addButton(m_detectButton, QDialogButtonBox::ResetRole);
        connect(buttonBox, &QDialogButtonBox::accepted, this, &MachineDialog::applySelection);
        connect(buttonBox, &QDialogButtonBox::rejected, this, &QDialog::reject);
        return buttonBox;
    }

    void addHostField(const std::string& host)
    {
        m_hostComboBox->setObjectName("host");
        m_hostComboBox->setEditable(true);
        m_hostComboBox->setInsertPolicy(QComboBox::NoInsert);
        m_hostComboBox->setCompleter(nullptr); // It would extend a destination that is a prefix of a recent one.
        m_hostComboBox->addItems(QSettings().value(kRecentHostsKey).toStringList());
        m_hostComboBox->setCurrentIndex(-1);
        m_hostComboBox->setEditText(QString::fromStdString(host));
        m_hostComboBox->lineEdit()->setPlaceholderText(tr("Empty for this machine, or user@server"));
        m_hostComboBox->lineEdit()->setClearButtonEnabled(true);
        m_formLayout->addRow(tr("SSH destination:"), m_hostComboBox);
        connect(m_hostComboBox, &QComboBox::editTextChanged, this, &MachineDialog::updateControls);
    }

    void addRuntimeFields(const RuntimeSelection& selection)
    {
        m_runtimeComboBox->setObjectName("runtime");
        m_runtimeComboBox->addItem("PlaceLens", QString());
        for (const ExternalRuntime* runtime : listExternalRuntimes())
            m_runtimeComboBox->addItem(toDisplayText(runtime->label), toDisplayText(runtime->name));
        m_runtimeComboBox->setCurrentIndex(std::max(m_runtimeComboBox->findData(toDisplayText(selection.name)), 0));
        m_formLayout->addRow(tr("Runtime:"), m_runtimeComboBox);
        connect(m_runtimeComboBox, &QComboBox::currentIndexChanged, this, &MachineDialog::updateControls);

        m_libraryEdit->setObjectName("runtimeLibrary");
        m_libraryEdit->setText(QString::fromStdString(selection.libraryPath));
        m_libraryEdit->setPlaceholderText(tr("Empty for the bundled library"));
        const auto setLibrary = [this](const QString& path) { m_libraryEdit->setText(path); };
        m_browseButtons = makeControlRow({makeButton(tr("Library…"), "browseLibrary",
                                                     [=, this] {
                                                         showOpenFileDialog(this, tr("Choose the Runtime's Library"),
                                                                            tr("Libraries (*.so *.so.*)"), setLibrary);
                                                     }),
                                          makeButton(tr("Python environment…"), "browseEnvironment", [=, this] {
                                              showDirectoryDialog(this, tr("Choose a Python Environment"), setLibrary);
                                          })});
        m_browseButtons->layout()->setContentsMargins({});
        m_libraryRow = makeControlRow({m_libraryEdit, m_browseButtons});
        m_libraryRow->layout()->setContentsMargins({});
        m_formLayout->addRow(tr("Library:"), m_libraryRow);
        m_formLayout->addRow(tr("Providers:"), m_providerEditor);
        m_providerEditor->setToolTip(tr("The providers together are the plan's accelerator. An op runs on the first "
                                        "one that supports it."));
    }

    std::string getHost() const { return m_hostComboBox->currentText().trimmed().toStdString(); }
    std::string getRuntimeName() const { return m_runtimeComboBox->currentData().toString().toStdString(); }

    MachineSelection readSelection() const
    {
        if (getRuntimeName().empty())
            return {getHost(), {}};
        return {getHost(), resolveRuntimeSelection({getRuntimeName(), m_libraryEdit->text().trimmed().toStdString(),
                                                    m_providerEditor->getProviders()},
                                                   getHost())};
    }

    void updateControls()
    {
        const bool isLocal = getHost().empty();
        const bool isExternal = !getRuntimeName().empty();
        m_form->setEnabled(!m_job.isPending());
        m_okButton->setEnabled(!m_job.isPending());
        m_detectButton->setEnabled(!m_job.isPending() && (isExternal || !isLocal));
        m_libraryRow->setEnabled(isExternal);
        m_providerEditor->setEnabled(isExternal);
        m_browseButtons->setEnabled(isLocal);
        m_providerEditor->setBrowseEnabled(isLocal);
    }

    void startJob(const Session::Task& task)
    {
        m_job = m_session.submitTask(task, [this](const QString& message) { showError(message); }, getHost());
        showStatus(tr("Starting…"));
        updateControls();
    }

    void detectMachine()
    try {
        const MachineSelection selection = readSelection();
        startJob([this, selection](Workspace& workspace, const ProgressCallback& progress) {
            return [this, selection,
                    machine =
                        workspace.describeMachine({.runtime = selection.runtime, .host = selection.host}, progress)] {
                addRecentHost(selection.host);
                showDetectedMachine(machine);
            };
        });
    } catch (const Error& error) {
        showError(QString::fromUtf8(error.what()));
    }

    void showDetectedMachine(const MachineDescription& machine)
    {
        const auto runtime = std::ranges::find(machine.runtimes, getRuntimeName(), &RuntimeDescription::name);
        if (runtime == machine.runtimes.end()) {
            showStatus(tr("Connected. %1").arg(QString::fromStdString(machine.localDevices).trimmed()));
        } else {
            m_providerEditor->setAvailableProviders(runtime->providers);
            showStatus(describeDetectedRuntime(*runtime));
        }
        updateControls();
    }

    void applySelection()
    try {
        const MachineSelection selection = readSelection();
        const auto finishDialog = [this, selection] {
            addRecentHost(selection.host);
            accept();
        };
        if (m_onAccepted) {
            m_onAccepted(selection);
            finishDialog();
        } else if (!m_session.snapshot()) {
            m_session.setDefaultMachine(selection);
            finishDialog();
        } else if (selection == MachineSelection{m_session.request().host, m_session.request().runtime}) {
            finishDialog();
        } else {
            startJob(makeMachineSwitchTask(m_session, selection, finishDialog));
        }
    } catch (const Error& error) {
        showError(QString::fromUtf8(error.what()));
    }

    Session& m_session;
    SelectionHandler m_onAccepted;
    QWidget* m_form = new QWidget;
    QFormLayout* m_formLayout = new QFormLayout(m_form);
    QComboBox* m_hostComboBox = new QComboBox;
    QComboBox* m_runtimeComboBox = new QComboBox;
    QLineEdit* m_libraryEdit = new QLineEdit;
    ProviderListEditor* m_providerEditor;
    QLabel* m_statusLabel = makeMessageLabel("machineStatus");
    QWidget* m_libraryRow = nullptr;
    QWidget* m_browseButtons = nullptr;
    QPushButton* m_detectButton = nullptr;
    QPushButton* m_okButton = nullptr;
    Job m_job;
};

} // namespace

void showMachineDialog(Session& session, QWidget* parent)
{
    MachineSelection selection{session.request().host, session.request().runtime};
    const bool isFromFile = session.isShowingSavedReport() && needsMachineSelection(*session.snapshot()->report);
    if (isFromFile && selection.host.empty())
        selection.host = getRecordedHost(*session.snapshot()->report);
    (new MachineDialog(session, parent, selection, isFromFile, {}))->open();
}

void confirmSavedMachine(Session& session, QWidget* parent, const MachineSelection& savedSelection,
                         const std::function<void(const MachineSelection&)>& onAccepted)
{
    (new MachineDialog(session, parent, savedSelection, true, onAccepted))->open();
}

} // namespace placelens::gui
