#include "server/options.h"

#include <fcntl.h>

#include <CLI/CLI.hpp>

#include "absl/strings/numbers.h"
#include "proto/model/protocol.h"
#include "server/devices.h"

namespace arrayd::server {
namespace {

constexpr int kUsageError = 2;

CLI::Validator Checked(absl::Status (*check)(const std::string&)) {
  return {[check](std::string& text) { return std::string(check(text).message()); }, ""};
}

absl::Status CheckAddress(const std::string& text) { return model::ParseAddress(text).status(); }

absl::Status CheckDevice(const std::string& text) { return ParseDeviceChoice(text).status(); }

absl::Status CheckDescriptor(const std::string& text) {
  int fd = -1;
  if (absl::SimpleAtoi(text, &fd) && fcntl(fd, F_GETFD) >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(text + " is not an open file descriptor");
}

}  // namespace

std::variant<Options, int> ParseOptions(int argc, const char* const* argv) {
  Options options;
  std::vector<std::string> listen = {std::string(model::kSystemAddress)};
  std::string device = "auto";
  int idle_delay = static_cast<int>(options.idle_delay.count());
  int session_timeout = static_cast<int>(options.session_timeout.count());

  CLI::App app("Owns this machine's GPU, or its CPU, and lends it out as NumPy-style arrays.",
               "arrayd");
  app.set_version_flag("--version", "arrayd " ARRAYD_VERSION);
  app.set_config("--config", "", "Read options from a file of `name = value` lines")
      ->type_name("FILE");
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.add_option("--listen", listen, "unix:PATH or HOST:PORT; may be repeated")
      ->type_name("ADDR")
      ->check(Checked(CheckAddress))
      ->capture_default_str();
  app.add_option("--device", device, "The default device: auto, cpu or cuda:N")
      ->type_name("NAME")
      ->check(Checked(CheckDevice))
      ->capture_default_str();
  app.add_option("--state-dir", options.state_directory, "Where compiled kernels are kept")
      ->type_name("DIR");
  app.add_option("--device-memory", options.device_memory,
                 "The most to allocate on each device, such as 8GiB; by default most of it")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""))
      ->type_name("SIZE");
  app.add_option("--threads", options.threads, "Threads that compute on the CPU; 0 is one a core")
      ->check(CLI::Range(0, 4096).description(""))
      ->type_name("N");
  app.add_option("--idle-delay", idle_delay,
                 "How long a session must be silent before its pending work starts unasked")
      ->check(CLI::Range(1, 3'600'000).description(""))
      ->type_name("MILLISECONDS")
      ->capture_default_str();
  app.add_option("--session-timeout", session_timeout,
                 "How long to wait for a silent client, a stalled upload or an idle unary session")
      ->check(CLI::Range(1, 86'400).description(""))
      ->type_name("SECONDS")
      ->capture_default_str();
  app.add_option("--log-level", options.log_level, "debug, info, warn or error")
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}).description(""))
      ->type_name("LEVEL")
      ->capture_default_str();
  // How a client ties a private daemon's life to its own.
  app.add_option("--exit-with-fd", options.exit_with_fd)
      ->check(Checked(CheckDescriptor))
      ->configurable(false)
      ->group("");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  for (const std::string& address : listen) options.listen.push_back(*model::ParseAddress(address));
  options.device = *ParseDeviceChoice(device);
  options.idle_delay = std::chrono::milliseconds(idle_delay);
  options.session_timeout = std::chrono::seconds(session_timeout);
  return options;
}

}  // namespace arrayd::server
