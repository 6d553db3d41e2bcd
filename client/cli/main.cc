#include <clocale>
#include <csignal>
#include <exception>

#include "client/cli/commands.h"
#include "client/cli/terminal.h"

// NOLINTNEXTLINE(bugprone-exception-escape): only exhausted memory throws, and nothing can follow.
int main(int argc, char** argv) {
  namespace cli = arrayd::cli;
  std::setlocale(LC_CTYPE, "");
  // A closed pipe ends it quietly, whatever the parent chose; a file's limit is like a full disk.
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_IGN);

  const auto parsed = cli::ParseArguments(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const auto& arguments = std::get<cli::Arguments>(parsed);
  try {
    return arguments.command(arguments);
  } catch (const cli::Interrupted& interrupted) {
    // A shell stops its script only if the signal itself ends the program.
    std::signal(interrupted.signal, SIG_DFL);
    std::raise(interrupted.signal);
  } catch (const std::exception& error) {
    cli::Complain(error);
  }
  return cli::kFailure;
}
