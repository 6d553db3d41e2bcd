// `doctor`.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "arrayd/arrayd.h"
#include "arrayd/v1/admin.pb.h"
#include "client/cli/caller.h"
#include "client/cli/checks.h"
#include "client/cli/daemon.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/cli/text.h"
#include "client/cli/upkeep.h"

namespace arrayd::cli {
namespace {

// Small whole numbers, so that every sum is exact in float32.
constexpr int kSide = 32;
constexpr int kValues = 7;

// Uses a fused kernel, a reduction and BLAS. Returns what came out wrong, if anything did.
std::string WrongResult(const Device& device) {
  std::vector<float> host(kSide * kSide);
  for (int i = 0; i < std::ssize(host); ++i) host[i] = i % kValues;
  std::vector<float> sums(kSide);
  std::vector<float> product(host.size());
  for (int row = 0; row < kSide; ++row) {
    for (int column = 0; column < kSide; ++column) {
      const float value = host[row * kSide + column];
      sums[row] += value * value + 1;
      for (int k = 0; k < kSide; ++k) product[row * kSide + k] += value * host[column * kSide + k];
    }
  }
  const Array x = device.session().from_host(host, {kSide, kSide});
  if (x.to_vector<float>() != host) return "a copy there and back";
  if ((x * x + 1).sum(1).to_vector<float>() != sums) return "a fused sum";
  if (matmul(x, x).to_vector<float>() != product) return "a matrix product";
  return "";
}

Finding CheckDevice(const Device& device) {
  try {
    const std::string wrong = WrongResult(device);
    if (wrong.empty()) {
      return {device.name(), Finding::kOk,
              fmt::format("computes correctly: {}, {}", device.description(),
                          FormatBytes(device.memory_bytes()))};
    }
    return {device.name(), Finding::kFailed, wrong + " gave a wrong answer",
            "stop using this device; test its memory, and report this if that is sound"};
  } catch (const Error& error) {
    return {device.name(), Finding::kFailed, error.what(),
            error.kind() == ErrorKind::memory
                ? "free memory (`arrayctl top` shows who holds it), or raise the tenant's quota or "
                  "the daemon's --device-memory"
                : "see the daemon's log (`journalctl -u arrayd`), put right what it names in the "
                  "daemon's environment, and restart it"};
  }
}

Finding CheckHealth(const Daemon& daemon) {
  try {
    if (daemon.IsServing()) {
      return {"daemon", Finding::kOk, "serving at " + model::ToString(daemon.address())};
    }
    return {"daemon", Finding::kFailed, "it is stopping, or has lost a device",
            "see its log (`journalctl -u arrayd`), and restart it"};
  } catch (const Unreachable& error) {
    const char* cure = daemon.address().is_unix()
                           ? "it has died or hangs: run `sudo systemctl restart arrayd`, and see "
                             "`journalctl -u arrayd`"
                           : "check that it listens there, and that no firewall is in the way";
    return {"daemon", Finding::kFailed, error.cause, error.advice.empty() ? cure : error.advice};
  } catch (const Error& error) {
    return {"daemon", Finding::kFailed, error.what(),
            "correct the --tls options, or the ARRAYD_TLS variables"};
  }
}

Finding CheckIdentity(Daemon& daemon) {
  try {
    const Session& session = daemon.session();
    return {"session", Finding::kOk,
            fmt::format("arrayd {} knows you as {}", session.daemon_version(), session.tenant())};
  } catch (const Error& error) {
    const char* cure = "do as that says, or see the daemon's log (`journalctl -u arrayd`)";
    if (error.kind() == ErrorKind::permission || error.kind() == ErrorKind::value) {
      cure =
          "have an admin run `arrayctl token NAME -o FILE --add-to /etc/arrayd/tokens` and "
          "reload the daemon; then set ARRAYD_TOKEN_FILE to that file";
    } else if (error.kind() == ErrorKind::memory) {
      cure = "have an admin end one of your sessions with `arrayctl kill`";
    }
    return {"session", Finding::kFailed, error.what(), cure};
  }
}

std::vector<Finding> AskForUpkeep(Daemon& daemon) {
  try {
    v1::Upkeep upkeep;
    daemon.caller().Ask("/arrayd.v1.UpkeepService/GetUpkeep", v1::GetUpkeepRequest(), upkeep);
    return CheckUpkeep(upkeep);
  } catch (const Error& error) {
    const bool is_older = error.code() == StatusCode::unimplemented;
    return {{"upkeep", Finding::kNote,
             fmt::format("not checked: {}", is_older ? "the daemon is too old" : error.what())}};
  }
}

// Prints each finding as it comes, since the next may take a while.
class Report {
 public:
  explicit Report(bool json) : json_(json) {}

  void Heading(const std::string& text) const {
    if (!json_) Print((findings_.empty() ? "" : "\n") + Styled(Style::kBold, text) + '\n');
  }

  void Add(const Finding& finding) {
    constexpr std::array kWords = {"ok  ", "note", "FAIL"};
    constexpr std::array kStyles = {Style::kGreen, Style::kYellow, Style::kRed};
    findings_.push_back(finding);
    if (!json_) {
      Paragraph(
          fmt::format("  {}  {:<8} ", Styled(kStyles[finding.verdict], kWords[finding.verdict]),
                      Plain(finding.check)),
          finding.detail);
      Paragraph(fmt::format("{:8}{}    ", "", Styled(Style::kCyan, "cure:")), finding.cure);
    }
  }

  int Finish() const {
    const auto failures = std::ranges::count(findings_, Finding::kFailed, &Finding::verdict);
    if (json_) {
      json::PrintFindings(failures == 0, findings_);
    } else if (failures == 0) {
      Print("\nNo problems found.\n");
    } else {
      Print(fmt::format("\n{} problem{} found.\n", failures, failures == 1 ? "" : "s"));
    }
    return failures == 0 ? kSuccess : kFailure;
  }

 private:
  static constexpr int kIndent = 17;

  static void Paragraph(std::string lead, const std::string& text) {
    const std::optional<Screen> screen = ScreenOf(STDOUT_FILENO);
    const int width = screen ? screen->columns - kIndent : std::numeric_limits<int>::max();
    for (const std::string& line : Wrap(PlainMessage(text), width)) {
      Print(std::exchange(lead, std::string(kIndent, ' ')) + line + '\n');
    }
  }

  bool json_;
  std::vector<Finding> findings_;
};

std::vector<Finding> CheckAccess(Daemon& daemon) {
  std::vector<Finding> findings;
  const auto passes = [&findings](Finding finding) {
    return findings.emplace_back(std::move(finding)).verdict != Finding::kFailed;
  };
  const model::Address& address = daemon.address();
  if ((!address.is_unix() || passes(CheckSocket(address.socket_path))) &&
      passes(CheckHealth(daemon))) {
    passes(CheckIdentity(daemon));
  }
  return findings;
}

}  // namespace

int Doctor(const Arguments& arguments) {
  Daemon daemon(arguments);
  const std::vector<Finding> access = CheckAccess(daemon);
  const bool connected = access.back().verdict == Finding::kOk;
  const bool needs_no_cuda_here =
      !model::IsLoopback(daemon.address()) || (connected && !daemon.session().device().is_host());

  Report report(arguments.json);
  report.Heading("CUDA in this shell's environment (the daemon's may differ)");
  for (Finding& finding : CheckCuda(arguments.connection.connect_timeout)) {
    if (finding.verdict != Finding::kOk && needs_no_cuda_here) {
      const std::string cause = finding.cure.empty() ? "none can be checked here" : finding.detail;
      finding = {finding.check, Finding::kNote, cause + "; a client needs none"};
    }
    report.Add(finding);
  }
  report.Heading("Access to the daemon");
  for (const Finding& finding : access) report.Add(finding);
  if (!daemon.address().is_unix()) {
    for (const Finding& finding : CheckOwnCertificates(daemon.options())) report.Add(finding);
  }
  if (connected) {
    const std::vector<Finding> upkeep = AskForUpkeep(daemon);
    if (!upkeep.empty()) report.Heading("The daemon's upkeep");
    for (const Finding& finding : upkeep) report.Add(finding);
    report.Heading("The daemon's devices");
    for (const Device& device : daemon.session().devices()) report.Add(CheckDevice(device));
  }
  return report.Finish();
}

}  // namespace arrayd::cli
