#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/harness/child_process.h"
#include "tests/harness/temp_folder.h"

namespace arrayd::harness {

enum class Transport { kUnix, kTcp };

// The daemon's executable.
std::string DaemonProgram();

// $ARRAYD_TEST_DEVICE, or "cpu".
std::string TestDevice();

// A real daemon on a Unix socket and on a loopback port, with a state folder of its own. Daemons
// share their compiled kernels in $ARRAYD_TEST_KERNEL_CACHE, if that is set.
class Daemon {
 public:
  // Returns once it serves, and throws with its log if it does not. `flags` may override --device
  // and --state-dir, and must leave the log level at info or finer.
  explicit Daemon(const std::vector<std::string>& flags = {}, const Environment& environment = {});

  // Unless the test has called Wait, stops it and fails the test if it does not exit with 0. That
  // is how a sanitizer's report in the daemon comes to light.
  ~Daemon();

  const std::string& unix_address() const { return unix_address_; }
  const std::string& tcp_address() const { return tcp_address_; }
  const std::string& address(Transport transport = Transport::kUnix) const {
    return transport == Transport::kUnix ? unix_address_ : tcp_address_;
  }
  const std::string& folder() const { return folder_.path(); }
  std::string state_dir() const { return folder() + "/state"; }
  pid_t pid() const { return process_.pid(); }
  std::string log() const { return process_.output(); }

  // As in ChildProcess.
  bool WaitForLog(const std::string& text) { return process_.WaitForOutput(text); }
  void Signal(int signal) { process_.Signal(signal); }
  std::optional<int> Wait(std::chrono::milliseconds timeout = kPatience);

 private:
  std::vector<std::string> Command(const std::vector<std::string>& flags) const;

  TempFolder folder_;
  std::string unix_address_;
  std::string tcp_address_;
  ChildProcess process_;
  bool exit_collected_ = false;
};

}  // namespace arrayd::harness
