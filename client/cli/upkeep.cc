#include "client/cli/upkeep.h"

#include <fmt/core.h>

#include <string>

#include "arrayd/v1/admin.pb.h"
#include "proto/token/certificate.h"
#include "proto/token/pem.h"

namespace arrayd::cli {
namespace {

Finding CheckExpiry(const std::string& check, const std::string& whose, const token::Expiry& expiry,
                    const std::string& cure) {
  const std::string detail = fmt::format("{} {}", whose, expiry.ToText());
  if (!expiry.is_near()) return {check, Finding::kOk, detail};
  return {check, expiry.is_past() ? Finding::kFailed : Finding::kNote, detail, cure};
}

std::string Arrays(int64_t count) {
  return count == 1 ? "1 persisted array is" : fmt::format("{} persisted arrays are", count);
}

Finding CheckState(const v1::StateUpkeep& state) {
  Finding finding{"state", Finding::kFailed};
  const auto add = [&finding](const std::string& detail, const std::string& cure) {
    const char* joint = finding.detail.empty() ? "" : "; ";
    finding.detail += joint + detail;
    finding.cure += joint + cure;
  };
  if (state.damaged_arrays() > 0) {
    add(Arrays(state.damaged_arrays()) + " damaged",
        "restore from a backup, or publish again, what the daemon's log names as damaged, and then "
        "empty damaged/ in its --state-dir");
  }
  if (state.unreadable_arrays() > 0) {
    add(Arrays(state.unreadable_arrays()) + " unreadable",
        "put right what the daemon's log says of the files that it has not loaded, and restart it");
  }
  if (!finding.detail.empty()) return finding;
  return {"state", Finding::kOk, "no persisted array is known to be damaged"};
}

}  // namespace

std::vector<Finding> CheckUpkeep(const v1::Upkeep& upkeep) {
  std::vector<Finding> findings;
  if (!upkeep.gpu_failure().empty()) {
    findings.push_back({"GPU", Finding::kFailed, upkeep.gpu_failure(),
                        "put that right in the daemon's environment, and restart it; or start it "
                        "with `--device cpu`, if the CPU is what you want"});
  }
  if (upkeep.has_state()) findings.push_back(CheckState(upkeep.state()));
  for (const v1::CertificateUpkeep& each : upkeep.certificates()) {
    const std::chrono::sys_seconds end{std::chrono::seconds(each.end_seconds())};
    findings.push_back(CheckExpiry(
        each.setting() == "tls-cert" ? "tls-cert" : "tls-ca", "the daemon's certificate",
        {each.subject(), end},
        fmt::format("renew it in the daemon's --{}, and reload the daemon", each.setting())));
  }
  return findings;
}

std::vector<Finding> CheckOwnCertificates(const ConnectOptions& options) {
  std::vector<Finding> findings;
  for (const auto& [check, path] :
       {std::pair("own-cert", options.tls_cert), std::pair("own-ca", options.tls_ca)}) {
    // Connecting has reported a file that is of no use.
    const absl::StatusOr<std::string> text = token::ReadCertificates(check, path);
    if (!text.ok()) continue;
    findings.push_back(
        CheckExpiry(check, "your certificate", token::FirstExpiry(*text), "renew it in " + path));
  }
  return findings;
}

}  // namespace arrayd::cli
