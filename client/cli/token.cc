// `token`.
#include "proto/token/token.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/cli/text.h"
#include "client/src/transport/errors.h"
#include "proto/model/descriptor.h"
#include "proto/model/text_file.h"

namespace arrayd::cli {
namespace {

using client::Check;

constexpr mode_t kSecretMode = 0600;
// Hashes are no secret, and the daemon may run as another user.
constexpr mode_t kHashesMode = 0644;

int Checked(int result, const std::string& path) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), path);
  return result;
}

// In place, so that the file keeps its owner and any mount over it.
void AddEntry(const std::string& path, const std::string& entry) {
  const model::Descriptor file(
      Checked(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, kHashesMode), path));
  Checked(flock(file.get(), LOCK_EX), path);
  const std::string text = Check(path, model::ReadTextFile(path));
  Check(path + " is not a daemon's token file", token::ParseFile(text).status());

  // Half a line would keep the daemon from starting.
  const off_t size = lseek(file.get(), 0, SEEK_END);
  absl::Cleanup undo = [&] { std::ignore = ftruncate(file.get(), size); };
  WriteAll(file.get(), (text.empty() || text.ends_with('\n') ? "" : "\n") + entry + '\n', path);
  Checked(fsync(file.get()), path);
  std::move(undo).Cancel();
}

}  // namespace

int MakeToken(const Arguments& arguments) {
  const std::string secret = Check("token", token::Generate());
  const std::string entry = token::FormatEntry({arguments.name, token::Hash(secret)});
  const std::string& path = arguments.file;
  const bool to_file = !path.empty() && path != "-";

  model::Descriptor file;
  if (to_file) {
    file = model::Descriptor(
        Checked(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kSecretMode), path));
  }
  absl::Cleanup undo = [&] {
    if (to_file) unlink(path.c_str());
  };
  if (to_file) {
    WriteAll(file.get(), secret + '\n', path);
    Checked(fsync(file.get()), path);
  }
  if (!arguments.add_to.empty()) AddEntry(arguments.add_to, entry);
  std::move(undo).Cancel();

  if (arguments.json) {
    json::PrintToken(arguments.name, entry, to_file ? std::nullopt : std::optional(secret));
    return kSuccess;
  }
  if (!to_file) Print(secret + '\n');
  if (!arguments.add_to.empty()) {
    Tell(fmt::format("Added {} to {}. Send the daemon SIGHUP to make it take effect.\n",
                     arguments.name, Plain(arguments.add_to)));
  } else if (to_file) {
    Print(entry + '\n');
  } else {
    Tell(fmt::format("Add this line to the daemon's token file, and send it SIGHUP:\n{}\n", entry));
  }
  return kSuccess;
}

}  // namespace arrayd::cli
