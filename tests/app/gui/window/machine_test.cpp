#include "app/gui/session/edits.h"
#include "app/gui/style/formatting.h"
#include "core/base/files.h"
#include "core/report/conditions.h"
#include "tests/app/gui/window/window_test.h"
#include "tests/support/models.h"
#include "tests/support/ssh_server.h"
#include "tests/support/test_dependencies.h"

#include <QAbstractButton>
#include <QApplication>
#include <QComboBox>
#include <QDir>
#include <QMessageBox>
#include <QProcess>
#include <QSignalSpy>

namespace placelens::test {
namespace {

/// Tests the selection of a host, a runtime and its providers.
class MachineTest : public WindowTest
{
    Q_OBJECT

    static QString writeTwoOpModel()
    {
        return gui::toDisplayPath(writeModel(
            "g (float[4,8] x) => (float[4,8] y) { [fc] h = MatMul(x, w) [softmax] y = Softmax(h) }", {{"w", {8, 8}}}));
    }

    static std::string getBundledLibrary()
    {
        return Workspace().describeMachine({}, ignoreProgress).runtimes.front().libraryPath;
    }

    /// Writes a placement of a two-op model with one pin, as if it had been made with `library`.
    static QString writePlacementWithLibrary(const std::string& library)
    {
        const Request request{.model = writeTwoOpModel().toStdString(), .target = "cpu", .pins = {{"fc", Device::Cpu}}};
        Report report = Workspace().placeModel(request, ignoreProgress).report;
        report.request.runtime = {"onnxruntime", library};
        QString file = makeScratchFilePath(".json");
        writeFileAtomically(gui::toPath(file), formatPlacement(report));
        return file;
    }

    static bool isDialogOpen() { return QApplication::activeModalWidget() != nullptr; }

    QString getDialogStatus() { return isDialogOpen() ? driver->getText("machineStatus") : QString(); }

    /// Waits until the machine dialog closes or its job ends.
    void waitForDialog()
    {
        WindowDriver::waitUntil(
            [&] { return !isDialogOpen() || driver->findChild<QAbstractButton>("acceptMachine").isEnabled(); });
        driver->waitUntilIdle();
    }

    void clickAndWaitForDialog(const QString& buttonName)
    {
        driver->clickButton(buttonName);
        waitForDialog();
    }

    void selectHost(const std::string& host)
    {
        driver->clickButton("machine");
        driver->typeText("host", QString::fromStdString(host));
        clickAndWaitForDialog("acceptMachine");
    }

    void pinOp(std::string_view name)
    {
        driver->clickRow(driver->getNodeId(name));
        pressKeyAndWait(Qt::Key_C);
    }

private Q_SLOTS:
    void runsPinnedBlocksInOnnxRuntimeWithWebGpu()
    {
        const QString plugin = QString::fromStdString(enableWebGpu());
        driver->openFile("sample:cnn", "z17");
        driver->clickButton("machine");
        driver->selectComboItem("runtime", "ONNX Runtime");
        driver->clickButton("addProvider");
        driver->typeText("providerName", "WebGpuExecutionProvider");
        driver->typeText("providerPlugin", plugin);
        clickAndWaitForDialog("detectMachine");
        VERIFY_CONTAINS(getDialogStatus(), "WebGpuExecutionProvider");
        clickAndWaitForDialog("acceptMachine");
        QVERIFY2(!isDialogOpen(), qPrintable(getDialogStatus()));
        QCOMPARE(driver->getReport().targetName, "host");
        QCOMPARE(driver->getSession().undoStack().count(), 1);
        QCOMPARE(driver->findChild<QAbstractButton>("machine").text(), "local: ONNX Runtime, WebGpu");
        QVERIFY(!driver->findChild<QComboBox>("precision").isVisible());

        std::vector<NodeId> convolutions;
        for (const OpRow& op : driver->getReport().ops) {
            if (op.opType == "Conv")
                convolutions.push_back(op.index);
        }
        const std::array blockOps{convolutions[2], convolutions[convolutions.size() - 2]};
        std::array<std::vector<NodeId>, 2> blocks;
        for (std::size_t i = 0; i < blocks.size(); ++i) {
            driver->getSession().selection().setOps({blockOps[i]});
            driver->pressKey(Qt::Key_M);
            blocks[i] = getSelectedOps();
            pressKeyAndWait(i == 0 ? Qt::Key_C : Qt::Key_A);
        }
        pressKeyAndWait(Qt::Key_F5);
        QCOMPARE(driver->getText("bannerText"), "");
        const Report& report = driver->getReport();
        QCOMPARE(report.timeKind, TimeKind::Measured);
        for (std::size_t i = 0; i < blocks.size(); ++i) {
            for (const NodeId op : blocks[i])
                QVERIFY(report.ops[op].folded || (report.ops[op].device == Device::Cpu) == (i == 0));
        }
        QVERIFY(std::ranges::none_of(report.ops, [](const OpRow& op) { return op.actualDevice.has_value(); }));

        driver->clickTab("tables", "Runs");
        for (const char* viewName : {"summary", "statusMessage", "runEnvironments"}) {
            for (const char* key :
                 {condition::kRuntime, condition::kRuntimeVersion, condition::kProviders, condition::kMachine})
                VERIFY_CONTAINS(driver->getText(viewName), gui::toDisplayText(findCondition(report, key).value()));
        }
        VERIFY_CONTAINS(driver->getText("summary"), "CPU only");
        VERIFY_CONTAINS(driver->getText("summary"), "Runtime's default");

        driver->selectComboItem("target", "z17");
        driver->waitUntilIdle();
        QVERIFY(!driver->getReport().request.runtime.isExternal());
        QVERIFY(std::ranges::all_of(driver->getReport().request.pins,
                                    [](const Pin& pin) { return pin.device == Device::Cpu; }));
        pressKeyAndWait(QKeySequence::Undo);
        QCOMPARE(driver->getReport().timeKind, TimeKind::Measured);
    }

    void reportsMissingLibraryAndKeepsPlan()
    {
        driver->openFile(writeTwoOpModel(), "z17");
        pinOp("fc");
        const Request request = driver->getSession().request();
        const QSignalSpy messageSpy(&driver->getSession(), &gui::Session::messagePosted);
        const QString library = makeScratchFilePath(".so");
        driver->clickButton("machine");
        driver->selectComboItem("runtime", "ONNX Runtime");
        driver->typeText("runtimeLibrary", library);
        clickAndWaitForDialog("acceptMachine");
        VERIFY_CONTAINS(getDialogStatus(), library);
        driver->clickButton("cancelMachine");
        QVERIFY(messageSpy.empty());
        QVERIFY(driver->getSession().request() == request);
        QCOMPARE(driver->getSession().undoStack().count(), 1);
    }

    void editsProviderOrderAndOptions()
    {
        driver->clickButton("startMachine");
        driver->selectComboItem("runtime", "ONNX Runtime");
        for (const char* name : {"CUDA", "Unused", "TensorRT"}) {
            driver->clickButton("addProvider");
            driver->typeText("providerName", name);
            driver->typeText("providerOptions", QString("path=a b=") + name);
            if (std::string_view(name) == "Unused")
                driver->clickButton("removeProvider");
        }
        driver->clickButton("moveProviderUp");
        driver->typeText("providerOptions", "fp16");
        clickAndWaitForDialog("acceptMachine");
        VERIFY_CONTAINS(getDialogStatus(), "expected KEY=VALUE");

        driver->typeText("providerOptions", "fp16=1");
        clickAndWaitForDialog("acceptMachine");
        const std::vector<RuntimeProvider> expectedProviders{{"TensorRT", "", {{"fp16", "1"}}},
                                                             {"CUDA", "", {{"path", "a b=CUDA"}}}};
        QVERIFY(driver->getSession().request().runtime.providers == expectedProviders);
        QVERIFY(listChildProcesses().empty());
    }

    void loadsRuntimeOfFileOnlyAfterUserSelectsIt()
    {
        const std::string library = getBundledLibrary();
        driver->openFile(writePlacementWithLibrary(library), "cpu");
        VERIFY_CONTAINS(driver->getText("machineNotice"), "has not loaded");
        QVERIFY(!driver->getSession().startWhatIf(0, {}).isPending());
        const QString copy = makeScratchFilePath(".json");
        driver->getSession().files().savePlacement(copy);
        driver->waitUntilIdle();
        QCOMPARE(readPlacementFile(gui::toPath(copy)).request.runtime.libraryPath, library);
        pinOp("softmax");
        VERIFY_CONTAINS(driver->getText("bannerText"), "select the runtime yourself");
        QCOMPARE(driver->getSession().request().pins.size(), 1);
        driver->clickButton("reviewMachine");
        VERIFY_CONTAINS(driver->getText("machineWarning"), gui::toDisplayText(library));
        QVERIFY(listChildProcesses().empty());

        clickAndWaitForDialog("acceptMachine");
        QCOMPARE(driver->getText("machineNotice"), "");
        QVERIFY(!driver->getReport().request.runtime.isUntrusted);
        QVERIFY(getOpRow("fc").pinned);

        pressKeyAndWait(QKeySequence::Undo);
        VERIFY_CONTAINS(driver->getText("machineNotice"), "has not loaded");
        pressKeyAndWait(Qt::Key_F5);
        VERIFY_CONTAINS(driver->getText("bannerText"), "select the runtime yourself");
    }

    void confirmsMachineOfCommandLineBeforeRestoringPins()
    {
        const SshServer server;
        const QString host = QString::fromStdString(server.getDestination());
        const QString library = QString::fromStdString(getBundledLibrary());
        QProcess otherProcess;
        otherProcess.start(gui::toDisplayPath(getExecutableDirectory() / "placelens-gui"),
                           {writePlacementWithLibrary("/absent.so"), "--host", host, "--runtime-library", library,
                            "--pin", "softmax=cpu"});
        WindowDriver::waitUntil([] { return !QDir(getUserDataDirectory() / "unsaved").entryList({"*.json"}).empty(); });
        otherProcess.kill();
        QVERIFY(otherProcess.waitForFinished());

        driver = std::make_unique<WindowDriver>();
        driver->waitUntilIdle();
        driver->clickButton("restorePins");
        VERIFY_CONTAINS(driver->getText("machineWarning"), host);
        VERIFY_CONTAINS(driver->getText("machineWarning"), library);
        QVERIFY(!driver->getSession().isBusy());
        clickAndWaitForDialog("acceptMachine");
        QVERIFY2(driver->getSession().snapshot(), qPrintable(driver->getText("bannerText")));
        QCOMPARE(driver->getReport().request.host, server.getDestination());
        QVERIFY(getOpRow("fc").pinned && getOpRow("softmax").pinned);
    }

    void keepsPinsAndRunsAfterConnectionIsKilled()
    {
        SshServer server;
        const std::string host = server.getDestination();
        driver->openFile(writeTwoOpModel(), "cpu");
        pressKeyAndWait(Qt::Key_F5);
        selectHost(host);
        QVERIFY2(!isDialogOpen(), qPrintable(getDialogStatus()));
        QVERIFY(!driver->getSession().snapshot()->runReport); // The local times do not describe the host.
        pinOp("fc");
        pressKeyAndWait(Qt::Key_F5);
        VERIFY_CONTAINS(driver->getText("summary"), QString::fromStdString(host));

        gui::editRequest(driver->getSession(), "Repeat", [](Request& request) { request.run.repeatCount = 1'000'000; });
        driver->waitUntilIdle();
        const QSignalSpy progressSpy(&driver->getSession(), &gui::Session::progressChanged);
        driver->pressKey(Qt::Key_F5);
        WindowDriver::waitUntil([&] { return progressSpy.back()[1].toDouble() > 0; });
        const QSignalSpy messageSpy(&driver->getSession(), &gui::Session::messagePosted);
        server.kill();
        driver->waitUntilIdle();
        QCOMPARE(messageSpy.size(), 1);
        VERIFY_CONTAINS(driver->getText("bannerText"), QString::fromStdString(host));
        QVERIFY(getOpRow("fc").pinned && getOpRow("fc").time);
        QCOMPARE(driver->getSession().runs().getHistory().runs.size(), 2);

        // An undo that needs the host fails, and leaves the earlier edits on the stack.
        selectHost("");
        const int editCount = driver->getSession().undoStack().count();
        pressKeyAndWait(QKeySequence::Undo);
        VERIFY_CONTAINS(driver->getText("bannerText"), QString::fromStdString(host));
        QCOMPARE(driver->getSession().undoStack().index(), editCount);
        QVERIFY(driver->getSession().request().host.empty());
        QVERIFY(getOpRow("fc").pinned);
    }

    void reportsFailedLogin()
    {
        const SshServer server;
        writeFileAtomically(server.getDirectory() / "authorized_keys", "");
        driver->openFile(writeTwoOpModel(), "cpu");
        selectHost(server.getDestination());
        VERIFY_CONTAINS(getDialogStatus(), "Permission denied");
        QCOMPARE(driver->getSession().undoStack().count(), 0);
    }

    void copiesProgramToHostOnlyWithConsent()
    {
        const SshServer server;
        std::filesystem::remove(server.getDirectory() / "bin/placelens");
        driver->openFile(writeTwoOpModel(), "cpu");
        driver->clickButton("machine");
        driver->typeText("host", QString::fromStdString(server.getDestination()));
        for (const QMessageBox::StandardButton answer : {QMessageBox::No, QMessageBox::Yes}) {
            QVERIFY(!std::filesystem::exists(server.getDirectory() / "home/.cache/placelens"));
            driver->clickButton("acceptMachine");
            WindowDriver::waitUntil(
                [] { return qobject_cast<QMessageBox*>(QApplication::activeModalWidget()) != nullptr; });
            driver->findChild<QMessageBox>().button(answer)->click();
            waitForDialog();
            QCOMPARE(isDialogOpen(), answer == QMessageBox::No);
        }
        QCOMPARE(driver->getReport().request.host, server.getDestination());
    }

    void fitsSettingsBarInSmallWindow()
    {
        driver->getSession().open("sample:encoder", {.target = "nvidia-t4", .host = "someone@a-long-server-name"});
        driver->waitUntilIdle();
        QVERIFY(driver->findChild<QWidget>("settingsBar").sizeHint().width() <= driver->getWindow().width());
    }

    void keepsHostForNextFileButNotFromFile()
    {
        const SshServer server;
        driver->openFile(writeTwoOpModel(), "cpu");
        selectHost(server.getDestination());
        driver->pressKey(QKeySequence::Open);
        driver->acceptFileDialog(writeTwoOpModel());
        QCOMPARE(driver->getReport().request.host, server.getDestination());
        pressKeyAndWait(Qt::Key_F5);
        const QString file = makeScratchFilePath(".json");
        driver->getSession().files().savePlacement(file);
        driver->waitUntilIdle();

        driver.reset();
        driver = std::make_unique<WindowDriver>();
        driver->openFile(file, "cpu");
        VERIFY_CONTAINS(driver->getText("machineNotice"), QString::fromStdString(server.getDestination()));
        QVERIFY(driver->getSession().request().host.empty());
        driver->clickButton("reviewMachine");
        clickAndWaitForDialog("acceptMachine");
        QCOMPARE(driver->getSession().request().host, server.getDestination());
        QCOMPARE(driver->getReport().timeKind, TimeKind::Measured);
        QVERIFY(!driver->getSession().files().hasUnsavedWork());
    }
};

const bool kIsMachineTestRegistered = registerWindowTest<MachineTest>();

} // namespace
} // namespace placelens::test

#include "machine_test.moc"
