#include "app/gui/panels/dialogs.h"
#include "app/gui/style/formatting.h"
#include "app/gui/style/widgets.h"
#include "app/service/provider_registry.h"
#include "core/base/error.h"
#include "core/base/text.h"

#include <QCheckBox>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSpinBox>

namespace placelens::gui {
namespace {

class OptionsDialog : public QDialog
{
public:
    OptionsDialog(Session& session, QWidget* parent)
        : QDialog(parent)
        , m_session(session)
        , m_request(session.request())
        , m_formLayout(new QFormLayout(this))
    {
        setObjectName("optionsDialog");
        setWindowTitle(tr("Options"));
        setAttribute(Qt::WA_DeleteOnClose);
        for (const OptionSpec& spec : listOptionSpecs()) {
            if (session.snapshot()->target->usesOption(spec))
                addProviderOption(spec);
        }
        connect(addSpinBox(tr("Timed runs:"), "repeat", tr("Automatic"), 1'000'000, m_request.run.repeatCount),
                &QSpinBox::valueChanged, this, [this](int count) { m_request.run.repeatCount = count; });
        addBoolOption(tr("Outputs:"), tr("Verify them against ONNX Runtime"), "verify", m_request.run.verify);
        addOutputDirectoryField();
        addBoolOption(tr("Weights:"), tr("Use random values if the weight file is missing"), "randomWeights",
                      m_request.run.randomWeights);
        addShapeFields();
        addMemoryBudget();

        m_errorLabel->setWordWrap(true);
        m_errorLabel->hide();
        m_formLayout->addRow(m_errorLabel);
        auto* buttonBox = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
        connect(buttonBox, &QDialogButtonBox::accepted, this, &OptionsDialog::applyOptions);
        connect(buttonBox, &QDialogButtonBox::rejected, this, &QDialog::reject);
        m_formLayout->addRow(buttonBox);
    }

private:
    /// Adds the editor for `spec`. Options with a list of choices are edited in SettingsBar instead.
    void addProviderOption(const OptionSpec& spec)
    {
        const QString label = toDisplayText(spec.label);
        const QString objectName = toDisplayText(spec.key);
        const auto setValue = [this, spec](Property value) {
            spec.setValue(m_request.providerOptions, std::move(value));
        };
        const Property& currentValue = spec.getValue(m_request.providerOptions);
        if (const bool* isChecked = std::get_if<bool>(&currentValue)) {
            connect(addCheckBox({}, label, objectName, *isChecked), &QCheckBox::toggled, this,
                    [=](bool value) { setValue(value); });
        } else if (const auto* integerValue = std::get_if<std::int64_t>(&currentValue)) {
            connect(addSpinBox(label + ':', objectName, toDisplayText(spec.defaultLabel),
                               static_cast<int>(spec.maxValue), static_cast<int>(*integerValue)),
                    &QSpinBox::valueChanged, this, [=](int value) { setValue(value); });
        } else if (!spec.listChoices) {
            auto* lineEdit = new QLineEdit(toDisplayText(formatProperty(currentValue)));
            lineEdit->setObjectName(objectName);
            m_formLayout->addRow(label + ':', lineEdit);
            m_textOptions.emplace_back(spec, lineEdit);
        }
    }

    QSpinBox* addSpinBox(const QString& label, const QString& objectName, const QString& zeroValueText, int maxValue,
                         int value)
    {
        auto* spinBox = new QSpinBox;
        spinBox->setObjectName(objectName);
        spinBox->setRange(0, maxValue);
        spinBox->setSpecialValueText(zeroValueText);
        spinBox->setValue(value);
        m_formLayout->addRow(label, spinBox);
        return spinBox;
    }

    QCheckBox* addCheckBox(const QString& label, const QString& text, const QString& objectName, bool isChecked)
    {
        auto* checkBox = new QCheckBox(escapeMnemonics(text));
        checkBox->setObjectName(objectName);
        checkBox->setChecked(isChecked);
        m_formLayout->addRow(label, checkBox);
        return checkBox;
    }

    void addBoolOption(const QString& label, const QString& text, const QString& objectName, bool& value)
    {
        connect(addCheckBox(label, text, objectName, value), &QCheckBox::toggled, this,
                [&value](bool isChecked) { value = isChecked; });
    }

    void addOutputDirectoryField()
    {
        auto* directoryEdit = new QLineEdit(toDisplayPath(m_request.run.outputDirectory));
        directoryEdit->setObjectName("saveOutputs");
        directoryEdit->setPlaceholderText(tr("Output directory"));
        connect(directoryEdit, &QLineEdit::textChanged, this,
                [this](const QString& text) { m_request.run.outputDirectory = toPath(text); });
        QWidget* row = makeControlRow({directoryEdit, makeButton(tr("Browse…"), "browseOutputs", [=, this] {
                                           showDirectoryDialog(
                                               this, tr("Directory for output_K.pb"),
                                               [=](const QString& directory) { directoryEdit->setText(directory); });
                                       })});
        row->layout()->setContentsMargins({});
        m_formLayout->addRow(QString(), row);
    }

    void addShapeFields()
    {
        const DimBindings& dims = m_session.snapshot()->report->dims;
        QString label = tr("Dynamic:");
        for (const auto& [name, size] : dims) {
            const QString text =
                tr("Estimate with %1 = %2, but compile it as dynamic").arg(toDisplayText(name)).arg(size);
            QCheckBox* checkBox = addCheckBox(std::exchange(label, {}), text, "dynamic:" + toDisplayText(name),
                                              m_request.dynamicDims.contains(name));
            connect(checkBox, &QCheckBox::toggled, this, [this, dim = std::pair(name, size)](bool isDynamic) {
                m_request.dims.insert(dim);
                if (isDynamic)
                    m_request.dynamicDims.insert(dim.first);
                else
                    m_request.dynamicDims.erase(dim.first);
            });
        }

        m_workloadEdit->setObjectName("workload");
        m_workloadEdit->setTabChangesFocus(true);
        m_workloadEdit->setMaximumHeight(6 * fontMetrics().height());
        m_workloadEdit->setEnabled(!dims.empty());
        m_workloadEdit->setPlaceholderText(
            dims.empty() ? tr("This model has no symbolic dimensions.")
                         : tr("To plan for a mix of shapes, enter one per line, as in “200x %1=1”.")
                               .arg(toDisplayText(dims.rbegin()->first)));
        for (const WorkloadShape& shape : m_request.workload)
            m_workloadEdit->appendPlainText(QString::fromStdString(formatWorkloadShape(shape)));
        m_formLayout->addRow(tr("Workload:"), m_workloadEdit);
    }

    void addMemoryBudget()
    {
        const std::optional<Device> accelerator = m_session.snapshot()->findAccelerator();
        m_memoryEdit->setObjectName("memory");
        m_memoryEdit->setEnabled(accelerator.has_value());
        m_memoryEdit->setPlaceholderText(
            accelerator ? tr("No budget. Example: “%1=2GiB”").arg(toDisplayText(toString(*accelerator)))
                        : tr("This target has no accelerator."));
        if (const std::optional<MemoryBudget>& budget = m_request.memoryBudget)
            m_memoryEdit->setText(toDisplayText(toString(budget->device)) + '=' +
                                  toDisplayText(formatBytes(budget->bytes)).remove(' '));
        m_formLayout->addRow(tr("Memory:"), m_memoryEdit);
    }

    void applyOptions()
    try {
        if (const std::string budgetText = m_memoryEdit->text().trimmed().toStdString(); m_memoryEdit->isModified())
            m_request.memoryBudget =
                budgetText.empty() ? std::nullopt : std::optional(parseCheckedMemoryBudget(budgetText));
        for (const auto& [spec, lineEdit] : m_textOptions)
            spec.setValue(m_request.providerOptions, lineEdit->text().trimmed().toStdString());
        m_request.workload.clear();
        for (const QString& line : m_workloadEdit->toPlainText().split('\n')) {
            if (!line.trimmed().isEmpty())
                m_request.workload.push_back(parseWorkloadShape(line.trimmed().toStdString()));
        }
        m_session.pushEdit(tr("Change the options"), m_request);
        accept();
    } catch (const Error& error) {
        m_errorLabel->setText(QString::fromUtf8(error.what()));
        m_errorLabel->show();
    }

    Session& m_session;
    Request m_request;
    QFormLayout* m_formLayout;
    std::vector<std::pair<OptionSpec, QLineEdit*>> m_textOptions; // Validated when the dialog is accepted.
    QPlainTextEdit* m_workloadEdit = new QPlainTextEdit;
    QLineEdit* m_memoryEdit = new QLineEdit;
    QLabel* m_errorLabel = makeLabel();
};

} // namespace

void showOptionsDialog(Session& session, QWidget* parent)
{
    (new OptionsDialog(session, parent))->open();
}

} // namespace placelens::gui
