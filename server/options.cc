#include "server/options.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include <CLI/CLI.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"
#include "proto/model/quote.h"
#include "proto/model/size.h"
#include "proto/model/text_file.h"
#include "server/config_file.h"
#include "server/devices.h"

namespace arrayd::server {
namespace {

// Stands in for the device while sizes are checked.
constexpr int64_t kAnyDeviceBytes = int64_t{1} << 30;
constexpr int kSecondsInDay = 86'400;

CLI::Validator Checked(absl::Status (*check)(const std::string&)) {
  return {[check](std::string& text) { return std::string(check(text).message()); }, ""};
}

absl::Status CheckAddress(const std::string& text) { return model::ParseAddress(text).status(); }

absl::Status CheckHostAndPort(const std::string& text) {
  const absl::StatusOr<model::Address> address = model::ParseAddress(text);
  if (address.ok() && !address->is_unix()) return absl::OkStatus();
  return absl::InvalidArgumentError(text + " is not HOST:PORT, such as 127.0.0.1:9742");
}

absl::Status CheckNotEmpty(const std::string& text) {
  return text.empty() ? absl::InvalidArgumentError("must not be empty") : absl::OkStatus();
}

absl::Status CheckDevice(const std::string& text) { return ParseDeviceChoice(text).status(); }

absl::Status CheckDescriptor(const std::string& text) {
  int fd = -1;
  if (absl::SimpleAtoi(text, &fd) && fcntl(fd, F_GETFD) >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(text + " is not an open file descriptor");
}

absl::Status CheckDeviceMemory(const std::string& text) {
  ARRAYD_ASSIGN_OR_RETURN(const int64_t bytes, model::ParseSize(text, kAnyDeviceBytes));
  return bytes > 0 ? absl::OkStatus() : absl::InvalidArgumentError("must be more than nothing");
}

CLI::Option* AddPath(CLI::App& app, const std::string& name, auto& path, const char* type,
                     const std::string& meaning) {
  const auto set = [name, &path](const std::string& text) {
    const absl::StatusOr<std::string> whole = model::ExpandHome(text);
    if (!whole.ok()) throw CLI::ValidationError(name, std::string(whole.status().message()));
    path = *whole;
  };
  return app.add_option_function<std::string>(name, set, meaning)->type_name(type);
}

// CLI11 would read 010 as 8.
CLI::Option* AddCount(CLI::App& app, const std::string& name, int& count, int least, int most,
                      const std::string& meaning) {
  const auto set = [=, &count](const std::string& text) {
    if (!absl::SimpleAtoi(text, &count) || count < least || count > most) {
      throw CLI::ValidationError(name, fmt::format("{} is not a whole number from {} to {}",
                                                   model::Quote(text), least, most));
    }
  };
  return app.add_option_function<std::string>(name, set, meaning)
      ->type_name("N")
      ->default_str(std::to_string(count));
}

void AddDuration(CLI::App& app, const std::string& name, std::chrono::milliseconds& duration,
                 const std::string& meaning) {
  const auto set = [name, &duration](const std::string& text) {
    double seconds = 0;
    if (!absl::SimpleAtod(text, &seconds) || !(seconds >= 0) || seconds > kSecondsInDay) {
      throw CLI::ValidationError(name, fmt::format("{} is not from 0 to {}", text, kSecondsInDay));
    }
    duration = std::chrono::milliseconds(std::llround(seconds * 1000));
  };
  app.add_option_function<std::string>(name, set, meaning)
      ->type_name("SECONDS")
      ->default_str(std::to_string(duration.count() / 1000));
}

mode_t ParseMode(const std::string& text) {
  const auto is_octal = [](char c) { return c >= '0' && c <= '7'; };
  const bool sized = text.size() == 3 || (text.size() == 4 && text.front() == '0');
  if (sized && std::ranges::all_of(text, is_octal)) return std::stoi(text, nullptr, 8);
  throw CLI::ValidationError("--socket-mode", text + " is not an octal mode, such as 660");
}

gid_t ParseGroup(const std::string& text) {
  if (const group* named = getgrnam(text.c_str())) return named->gr_gid;
  if (gid_t number = 0; absl::SimpleAtoi(text, &number)) return number;
  throw CLI::ValidationError("--socket-group", "there is no group " + text);
}

// What decides Options::tls and Options::rules.
struct Security {
  std::string token_file;
  auth::TlsFiles tls;
  std::string anonymous;
  bool insecure = false;
};

void AddAccessOptions(CLI::App& app, Options& options, Security& security) {
  app.option_defaults()->group("Access");
  const auto add_file = [&](const char* name, std::string& path, const char* meaning) {
    // An unset variable in a template must not turn a safeguard off.
    AddPath(app, name, path, "FILE", meaning)->check(Checked(CheckNotEmpty));
  };
  add_file("--token-file", security.token_file, "Bearer tokens, as lines of `NAME sha256:HEX`");
  add_file("--tls-cert", security.tls.certificate, "The certificate chain for every TCP address");
  add_file("--tls-key", security.tls.key, "Its private key");
  add_file("--tls-client-ca", security.tls.client_authorities,
           "The authorities whose client certificates name tenants");
  app.add_flag("--anonymous", security.anonymous,
               "What callers who prove no identity may do: =false, nothing; =compute, all but use "
               "named arrays; =true, all. By default false with tokens or client certificates, "
               "and else compute");
  app.add_flag("--insecure", security.insecure,
               "Listen beyond loopback without TLS or without authentication")
      ->default_str("false");
  transport::SocketAccess& access = options.socket_access;
  app.add_option_function<std::string>(
         "--socket-mode", [&access](const std::string& text) { access.mode = ParseMode(text); },
         "The permissions of Unix sockets, such as 660; by default the umask decides")
      ->type_name("OCTAL");
  app.add_option_function<std::string>(
         "--socket-group", [&access](const std::string& text) { access.group = ParseGroup(text); },
         "The group of Unix sockets")
      ->type_name("GROUP");
  AddCount(app, "--max-connections", options.max_connections, 1, 1'000'000,
           "The most to each address");
}

void AddTenantOptions(CLI::App& app, TenantSettings& tenants) {
  app.option_defaults()->group("Defaults for each tenant");
  for (const TenantKey& key : TenantKeys()) {
    const auto set = [&tenants, key](const std::string& text) {
      tenants.defaults[key.name] = text;
    };
    app.add_option_function<std::string>(fmt::format("--tenant-{}", key.name), set, key.meaning)
        ->type_name(key.type);
  }
}

absl::Status Secure(const Security& security, Options& options) {
  const auth::TlsFiles& tls = security.tls;
  if (tls.certificate.empty() != tls.key.empty()) {
    return absl::InvalidArgumentError("--tls-cert and --tls-key go together");
  }
  if (!tls.certificate.empty()) options.tls = tls;
  if (!options.tls && !tls.client_authorities.empty()) {
    return absl::InvalidArgumentError("--tls-client-ca needs --tls-cert and --tls-key");
  }
  options.rules.token_file = security.token_file;
  const bool authenticates = !security.token_file.empty() || !tls.client_authorities.empty();
  const auto exposed = std::ranges::find_if_not(options.listen, model::IsLoopback);
  if (exposed != options.listen.end() && !security.insecure) {
    if (!options.tls || !authenticates) {
      return absl::InvalidArgumentError(fmt::format(
          "--listen {} reaches beyond this machine, which takes TLS (--tls-cert and --tls-key) "
          "and authentication (--token-file or --tls-client-ca), or else --insecure",
          model::ToString(*exposed)));
    }
    options.rules.anonymous = auth::Anonymous::kOnUnixSockets;
  }

  bool welcome = !authenticates || security.anonymous == "compute";
  if (!security.anonymous.empty() && security.anonymous != "compute") {
    if (!CLI::detail::lexical_cast(security.anonymous, welcome)) {
      return absl::InvalidArgumentError(fmt::format("--anonymous: {} is not true, false or compute",
                                                    model::Quote(security.anonymous)));
    }
    options.tenants.anonymous_uses_names = welcome;
  }
  if (!welcome) options.rules.anonymous = auth::Anonymous::kNowhere;
  return absl::OkStatus();
}

// Gives the settings of a config file to the options that the command line has left alone.
class Configurer {
 public:
  Configurer(CLI::App& app, TenantSettings& tenants) : app_(app), tenants_(tenants) {
    for (const CLI::Option* option : app.get_options()) {
      if (!option->empty()) on_command_line_.insert(option);
    }
  }

  absl::Status Load(const std::string& path) {
    ARRAYD_ASSIGN_OR_RETURN(const std::string text, model::ReadTextFile(path));
    ARRAYD_ASSIGN_OR_RETURN(const std::vector<Setting> settings, ParseConfig(text));
    for (const Setting& setting : settings) {
      ARRAYD_RETURN_IF_ERROR(model::InContext(fmt::format("line {}", setting.line), Take(setting)));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Take(const Setting& setting) {
    if (setting.tenant) tenants_.sections.try_emplace(*setting.tenant);
    if (setting.key.empty()) return absl::OkStatus();
    const auto refusal = [&](std::string_view why) {
      return absl::InvalidArgumentError(fmt::format("{} {}", model::Quote(setting.key), why));
    };
    CLI::Option* option = app_.get_option_no_throw("--" + setting.key);
    const bool is_list = option != nullptr && option->get_items_expected_max() > 1;
    if (!seen_.emplace(setting.tenant, setting.key).second && !is_list) {
      return refusal("is set twice");
    }
    if (setting.tenant) {
      if (option != nullptr && !IsTenantKey(setting.key)) {
        return refusal("is the daemon's key; put it before the first [tenant.NAME]");
      }
      tenants_.sections[*setting.tenant][setting.key] = setting.value;
      return absl::OkStatus();
    }
    if (option == nullptr || !option->get_configurable()) {
      return refusal("is an unknown key; expected `key = value`, with a flag of --help");
    }
    const bool is_switch = option->get_expected_min() == 0;
    if (is_list ? setting.elements.empty() : setting.value == (is_switch ? "" : "true")) {
      return refusal("has no value");
    }
    if (on_command_line_.contains(option)) return absl::OkStatus();
    try {
      option->add_result(is_list ? setting.elements : std::vector{setting.value})->run_callback();
    } catch (const CLI::ParseError& error) {
      return absl::InvalidArgumentError(error.what());
    }
    return absl::OkStatus();
  }

  CLI::App& app_;
  TenantSettings& tenants_;
  std::set<const CLI::Option*> on_command_line_;
  std::set<std::pair<std::optional<std::string>, std::string>> seen_;
};

std::map<std::string, std::string> FixedSettings(const CLI::App& app) {
  std::map<std::string, std::string> fixed;
  for (const CLI::Option* option : app.get_options()) {
    const std::string& key = option->get_single_name();
    if (key.starts_with("tenant-") || key == "log-level") continue;
    fixed[key] =
        option->empty() ? option->get_default_str() : absl::StrJoin(option->results(), ",");
  }
  return fixed;
}

}  // namespace

absl::StatusOr<Options> ParseOptions(int argc, const char* const* argv) {
  Options options;
  std::vector<std::string> listen = {std::string(model::kSystemAddress)};
  std::string device = "auto";
  Security security;
  int idle_delay = static_cast<int>(options.idle_delay.count());
  int session_timeout = static_cast<int>(options.session_timeout.count());

  CLI::App app("Owns this machine's GPU, or its CPU, and lends it out as NumPy-style arrays.",
               "arrayd");
  app.set_version_flag("--version", "arrayd " ARRAYD_VERSION);
  AddPath(app, "--config", options.config_file, "FILE",
          "Read options from a file of `name = value` lines")
      ->configurable(false);
  app.add_flag("--check", options.check, "Only check the options and the files that they name")
      ->configurable(false);
  app.add_option("--listen", listen, "unix:PATH or HOST:PORT; may be repeated")
      ->type_name("ADDR")
      ->check(Checked(CheckAddress))
      ->default_str(listen.front());
  app.add_option("--device", device, "The default device: auto, cpu or cuda:N")
      ->type_name("NAME")
      ->check(Checked(CheckDevice))
      ->capture_default_str();
  AddPath(app, "--state-dir", options.state_directory, "DIR",
          "Where persisted arrays are kept, and compiled kernels in place of ~/.cache/arrayd");
  app.add_option_function<std::string>(
         "--device-memory", [&](const std::string& text) { options.device_memory = text; },
         "The most to allocate on each device, such as 8GiB or 50%; by default most of it")
      ->check(Checked(CheckDeviceMemory))
      ->type_name("SIZE");
  AddCount(app, "--threads", options.threads, 0, 4096,
           "Threads that compute on the CPU; 0 is one a core");
  AddCount(app, "--idle-delay", idle_delay, 1, 3'600'000,
           "How long a session must be silent before its pending work starts unasked")
      ->type_name("MILLISECONDS");
  AddCount(app, "--session-timeout", session_timeout, 1, kSecondsInDay,
           "How long to wait for a silent client, a stalled upload or an idle unary session")
      ->type_name("SECONDS");
  AddDuration(app, "--session-grace", options.session_grace,
              "How long a session outlives a broken connection");
  AddDuration(app, "--drain-timeout", options.drain_timeout,
              "How long a stopping daemon lets running work finish");
  app.add_option("--log-level", options.log_level, "debug, info, warn or error")
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}).description(""))
      ->type_name("LEVEL")
      ->capture_default_str();
  app.add_option("--log-format", options.log_format, "text, or json for one object to a line")
      ->check(CLI::IsMember({"text", "json"}).description(""))
      ->type_name("FORMAT")
      ->capture_default_str();
  app.add_option_function<std::string>(
         "--metrics-listen",
         [&](const std::string& text) { options.metrics_listen = *model::ParseAddress(text); },
         "Serve Prometheus metrics over HTTP, to anyone who can reach this address")
      ->check(Checked(CheckHostAndPort))
      ->type_name("HOST:PORT");
  // How a client ties a private daemon's life to its own.
  app.add_option("--exit-with-fd", options.exit_with_fd)
      ->check(Checked(CheckDescriptor))
      ->configurable(false)
      ->group("");
  AddAccessOptions(app, options, security);
  AddTenantOptions(app, options.tenants);

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return Options{.information = app.help()};
  } catch (const CLI::CallForVersion&) {
    return Options{.information = app.version() + '\n'};
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(error.what());
  }
  if (!options.config_file.empty()) {
    ARRAYD_RETURN_IF_ERROR(model::InContext(
        options.config_file, Configurer(app, options.tenants).Load(options.config_file)));
  }
  options.fixed = FixedSettings(app);
  for (const std::string& text : listen) {
    const model::Address& address = options.listen.emplace_back(*model::ParseAddress(text));
    if (std::ranges::count(listen, text) > 1 && (address.is_unix() || address.port != 0)) {
      return absl::InvalidArgumentError("--listen: " + text + " is given twice");
    }
  }
  options.device = *ParseDeviceChoice(device);
  options.idle_delay = std::chrono::milliseconds(idle_delay);
  options.session_timeout = std::chrono::seconds(session_timeout);
  ARRAYD_RETURN_IF_ERROR(Secure(security, options));
  ARRAYD_RETURN_IF_ERROR(ToPolicies(options.tenants, kAnyDeviceBytes).status());
  return options;
}

}  // namespace arrayd::server
