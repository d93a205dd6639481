#include "backends/ibm_z/z_findings.h"

#include "backends/ibm_z/nnpa_device.h"

namespace placelens::ibm_z {

void addNnpaRemedies(Report& report)
{
    for (Finding& finding : report.findings) {
        if (finding.kind == Finding::Kind::Overflow && report.ops[finding.nodes.front()].device == kNnpa)
            finding.remedy = "The DLFLOAT16 range is ±8.57e9. Pin the op to the cpu, or for an attention mask, use a "
                             "value such as −1e4.";
        // Only the finding for Report::lacksDeviceInfo has no nodes.
        if (finding.kind == Finding::Kind::WrongDevice && finding.nodes.empty())
            finding.remedy = "Either nothing ran on the NNPA, or the build had --profile-ir=Onnx, which hides devices. "
                             "Profile a build with --profile-ir=ZHigh.";
    }
}

} // namespace placelens::ibm_z
