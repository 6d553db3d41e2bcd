#include <charconv>
#include <cmath>

#include <CLI/CLI.hpp>

#include "absl/strings/numbers.h"
#include "client/cli/commands.h"
#include "client/cli/text.h"
#include "proto/model/address.h"
#include "proto/model/size.h"
#include "proto/token/token.h"

namespace arrayd::cli {
namespace {

constexpr int kMostNames = 1 << 20;
constexpr double kLeastSeconds = 0.01;
constexpr double kMostSeconds = 86'400;

// Shows a count of kMostNames as a list.
class ListFormatter : public CLI::Formatter {
  static bool IsList(const CLI::Option* option) { return option->get_expected() == kMostNames; }

  std::string make_option_usage(const CLI::Option* option) const override {
    return IsList(option) ? option->get_name() + "..." : Formatter::make_option_usage(option);
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return IsList(option) ? " NAME ... REQUIRED" : Formatter::make_option_opts(option);
  }
};

CLI::Validator Checked(absl::Status (*check)(const std::string&)) {
  return {[check](std::string& text) { return std::string(check(text).message()); }, ""};
}

absl::Status CheckAddress(const std::string& text) {
  return text == "private" ? absl::OkStatus() : model::ParseAddress(text).status();
}

absl::Status CheckSize(const std::string& text) { return model::ParseSize(text, 1).status(); }

absl::Status CheckTokenName(const std::string& text) { return token::CheckName(text); }

// An unset shell variable must not pass for an option that was left out.
absl::Status CheckNotEmpty(const std::string& text) {
  return text.empty() ? absl::InvalidArgumentError("must not be empty") : absl::OkStatus();
}

CLI::Option* AddText(CLI::App& app, const char* name, std::string& text, const char* type,
                     const char* meaning) {
  return app.add_option(name, text, meaning)->type_name(type)->check(Checked(CheckNotEmpty));
}

void AddSeconds(CLI::App& app, const std::string& name, std::chrono::milliseconds& duration,
                const char* meaning) {
  const auto set = [name, &duration](const std::string& text) {
    double seconds = 0;
    if (!absl::SimpleAtod(text, &seconds) || !(seconds >= kLeastSeconds) ||
        seconds > kMostSeconds) {
      throw CLI::ValidationError(name, text + " is not from 0.01 to 86400 seconds");
    }
    duration = std::chrono::milliseconds(std::llround(seconds * 1000));
  };
  app.add_option_function<std::string>(name, set, meaning)
      ->type_name("SECONDS")
      ->default_str(std::to_string(duration.count() / 1000));
}

// CLI11 would read 010 as 8, and -1 as a huge number.
uint64_t ParseSessionNumber(const std::string& text) {
  uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error == std::errc() && stop == end) return number;
  throw CLI::ValidationError(text + " is not a number that `arrayctl sessions` lists");
}

void AddCommonOptions(CLI::App& app, Arguments& arguments) {
  ConnectOptions& connection = arguments.connection;
  app.add_flag("--json", arguments.json, "Print the result as JSON");
  AddText(app, "-a,--address", arguments.address, "ADDR", "unix:PATH or HOST:PORT [ARRAYD_ADDRESS]")
      ->check(Checked(CheckAddress));
  AddText(app, "--token-file", connection.token_file, "FILE",
          "Holds your token [ARRAYD_TOKEN_FILE]");
  app.add_flag("--tls", connection.tls, "Use TLS with the system's CAs [ARRAYD_TLS]");
  AddText(app, "--tls-ca", connection.tls_ca, "FILE", "Use TLS with these CAs [ARRAYD_TLS_CA]");
  AddText(app, "--tls-cert", connection.tls_cert, "FILE", "Your certificate [ARRAYD_TLS_CERT]");
  AddText(app, "--tls-key", connection.tls_key, "FILE", "Its private key [ARRAYD_TLS_KEY]");
  AddText(app, "--tls-server-name", connection.tls_server_name, "NAME",
          "The name in the daemon's certificate [ARRAYD_TLS_SERVER_NAME]");
  AddSeconds(app, "--timeout", connection.connect_timeout, "How long to wait for the daemon");
}

CLI::App& AddCommand(CLI::App& app, Arguments& arguments, const char* name,
                     int (*command)(const Arguments&), const char* meaning) {
  return *app.add_subcommand(name, meaning)
              ->group("Commands")
              ->footer("The options of `arrayctl --help` may be given here too.")
              ->callback([&arguments, command] { arguments.command = command; });
}

void AddMinSize(CLI::App& command, Arguments& arguments) {
  AddText(command, "--min-size", arguments.min_size, "SIZE", "Hide those below 8G, say, or 50%")
      ->check(Checked(CheckSize));
}

void AddWatchingCommands(CLI::App& app, Arguments& arguments) {
  AddCommand(app, arguments, "status", ShowStatus, "Show the daemon, its devices and their use");
  AddCommand(app, arguments, "health", ShowHealth, "Succeed if the daemon is serving");

  CLI::App& top = AddCommand(app, arguments, "top", Top, "Watch who holds what, and who is busy");
  AddSeconds(top, "--interval", arguments.interval, "The time between two frames");
  top.add_flag("--once", arguments.once, "Print one frame, as when not on a terminal");

  AddMinSize(AddCommand(app, arguments, "sessions", ListSessions, "List every tenant's sessions"),
             arguments);
  const auto set_numbers = [&arguments](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) arguments.numbers.push_back(ParseSessionNumber(text));
  };
  AddCommand(app, arguments, "kill", KillSessions, "End sessions, and free their arrays")
      .add_option_function<std::vector<std::string>>("session", set_numbers,
                                                     "As `arrayctl sessions` numbers them")
      ->type_name("NUMBER")
      ->required();
}

void AddTenants(CLI::App& command, const std::string& role, Tenants& tenants, const char* meaning) {
  const auto set = [&tenants](const std::vector<std::string>& names) { tenants = names; };
  CLI::Option* names =
      command.add_option_function<std::vector<std::string>>("--" + role, set, meaning)
          ->type_name("TENANT")
          ->allow_extra_args(false);
  command
      .add_flag_callback(
          "--no-" + role + "s", [&tenants] { tenants = {}; },
          "Drop the " + role + "s that the name has")
      ->excludes(names);
}

void AddArrayCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& list = AddCommand(app, arguments, "ls", ListArrays, "List the named arrays");
  list.add_flag("--all", arguments.all, "Those of every tenant, for an admin");
  AddMinSize(list, arguments);

  CLI::App& put = AddCommand(app, arguments, "put", PutArray, "Publish a .npy file under a name");
  AddText(put, "name", arguments.name, "NAME", "Replaces its array, and keeps its settings")
      ->required();
  AddText(put, "file", arguments.file, "FILE", "- is the standard input")->required();
  PublishOptions& publish = arguments.publish;
  CLI::Option* persist = put.add_flag_function(
      "--persist", [&publish](int64_t count) { publish.persist = count > 0; },
      "Keep it when the daemon restarts");
  put.add_flag_callback(
         "--no-persist", [&publish] { publish.persist = false; }, "Stop keeping it")
      ->excludes(persist);
  AddTenants(put, "reader", publish.readers, "Who else may read it; * is everyone");
  AddTenants(put, "writer", publish.writers, "Who else may read and write it");
  AddText(put, "--device", arguments.device, "NAME", "cpu or cuda:N, if not the default device");

  CLI::App& get = AddCommand(app, arguments, "get", GetArray, "Save a named array as a .npy file");
  AddText(get, "name", arguments.name, "NAME", "As `arrayctl ls` lists it")->required();
  AddText(get, "file", arguments.file, "FILE", "- is the standard output")->required();
  AddText(get, "--owner", arguments.owner, "TENANT", "Who shared it with you");

  CLI::App& remove = AddCommand(app, arguments, "rm", RemoveArrays, "Remove named arrays");
  remove.formatter(std::make_shared<ListFormatter>());
  // With extra arguments, CLI11 would split a name such as [a,b]. TakeAll accepts fewer names.
  remove.add_option("name", arguments.names, "As `arrayctl ls` lists them")
      ->expected(kMostNames, -1)
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->required();
  AddText(remove, "--owner", arguments.owner, "TENANT", "Another tenant's, for an admin");
}

void AddBackupCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& backup = AddCommand(app, arguments, "backup", BackUp, "Copy out every persisted array");
  AddText(backup, "folder", arguments.file, "FOLDER", "A new or an empty one")->required();

  CLI::App& restore = AddCommand(app, arguments, "restore", Restore, "Put a backup's arrays back");
  AddText(restore, "folder", arguments.file, "FOLDER", "A backup, or a state folder")->required();
  restore.add_flag("--replace", arguments.replace, "Also replace the arrays whose names exist");
}

void AddSetupCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& token = AddCommand(app, arguments, "token", MakeToken, "Make a token for a tenant");
  AddText(token, "tenant", arguments.name, "NAME", "Letters, digits and ._@-")
      ->check(Checked(CheckTokenName))
      ->required();
  AddText(token, "-o,--output", arguments.file, "FILE", "Write the secret to this new file");
  AddText(token, "--add-to", arguments.add_to, "FILE", "Add its hash to the daemon's token file");

  AddCommand(app, arguments, "doctor", Doctor, "Find what is wrong, and say how to cure it");
}

}  // namespace

std::variant<Arguments, int> ParseArguments(int argc, const char* const* argv) {
  Arguments arguments;
  CLI::App app("Watches and manages an arrayd daemon.", "arrayctl");
  app.set_version_flag("--version", "arrayctl " ARRAYD_VERSION);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.failure_message([](const CLI::App* /*app*/, const CLI::Error& error) {
    return "arrayctl: " + PlainMessage(error.what()) + "\nRun `arrayctl --help` for usage.\n";
  });
  app.fallthrough()->require_subcommand(0, 1);
  AddCommonOptions(app, arguments);
  AddWatchingCommands(app, arguments);
  AddArrayCommands(app, arguments);
  AddBackupCommands(app, arguments);
  AddSetupCommands(app, arguments);

  try {
    app.parse(argc, argv);
    if (arguments.command == nullptr) throw CLI::RequiredError("A command");
    if (arguments.command == GetArray && arguments.file == "-" && arguments.json) {
      throw CLI::ValidationError("--json and the array cannot both go to the standard output");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kUsageError;
  }
  return arguments;
}

}  // namespace arrayd::cli
