#include "tests/harness/daemon.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

namespace arrayd::harness {
namespace {

bool Sets(const std::vector<std::string>& flags, const std::string& name) {
  return std::ranges::any_of(
      flags, [&](const std::string& flag) { return flag == name || flag.starts_with(name + "="); });
}

void ShareKernelCache(const std::string& state_dir) {
  const char* cache = std::getenv("ARRAYD_TEST_KERNEL_CACHE");
  if (cache == nullptr || *cache == '\0') return;
  std::filesystem::create_directories(cache);
  std::filesystem::create_directories(state_dir);
  std::filesystem::create_directory_symlink(std::filesystem::absolute(cache),
                                            state_dir + "/kernels");
}

}  // namespace

std::string DaemonProgram() { return ARRAYD_DAEMON_PROGRAM; }

std::string TestDevice() {
  const char* device = std::getenv("ARRAYD_TEST_DEVICE");
  return device != nullptr && *device != '\0' ? device : "cpu";
}

Daemon::Daemon(const std::vector<std::string>& flags, const Environment& environment)
    : unix_address_("unix:" + folder() + "/arrayd.sock"), process_(Command(flags), environment) {
  const std::string announcement = "listening on ";
  const std::string host = "127.0.0.1:";
  if (!WaitForLog(announcement + unix_address_) || !WaitForLog(announcement + host)) {
    throw std::runtime_error(DaemonProgram() + " did not start:\n" + log());
  }
  const std::string text = log();
  const size_t port = text.find(announcement + host) + announcement.size() + host.size();
  tcp_address_ = host + std::to_string(std::stoi(text.substr(port)));
}

Daemon::~Daemon() {
  if (exit_collected_) return;
  Signal(SIGCONT);
  Signal(SIGTERM);
  const std::optional<int> status = Wait();
  if (status == 0) return;
  ADD_FAILURE() << "The daemon "
                << (status ? "exited with " + std::to_string(*status) : "ignored SIGTERM") << ":\n"
                << log();
}

std::optional<int> Daemon::Wait(std::chrono::milliseconds timeout) {
  const std::optional<int> status = process_.Wait(timeout);
  exit_collected_ = status.has_value();
  return status;
}

std::vector<std::string> Daemon::Command(const std::vector<std::string>& flags) const {
  std::vector<std::string> command = {DaemonProgram(), "--listen", unix_address_, "--listen",
                                      "127.0.0.1:0"};
  if (!Sets(flags, "--device")) command.insert(command.end(), {"--device", TestDevice()});
  if (!Sets(flags, "--anonymous")) command.emplace_back("--anonymous");
  if (!Sets(flags, "--state-dir")) {
    ShareKernelCache(state_dir());
    command.insert(command.end(), {"--state-dir", state_dir()});
  }
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

}  // namespace arrayd::harness
