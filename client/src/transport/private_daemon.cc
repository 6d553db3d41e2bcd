#include "client/src/transport/private_daemon.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <thread>
#include <vector>

#include "proto/model/error.h"

namespace arrayd::client {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kLifelineInDaemon = 3;
constexpr off_t kLastWordsBytes = 2000;
constexpr std::chrono::milliseconds kPollInterval{1};
constexpr std::chrono::seconds kExitPatience{3};

absl::Status Failure(std::string_view message) {
  return model::Error(model::ErrorKind::kConnection, message);
}

absl::Status SystemFailure(std::string_view what, int error = errno) {
  return Failure(fmt::format("{}: {}", what, std::generic_category().message(error)));
}

// The daemon that was built or installed with this program suits it better than any other.
std::string FindProgram() {
  std::error_code error;
  const auto sibling =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("arrayd");
  const bool usable = !error && std::filesystem::is_regular_file(sibling, error) &&
                      access(sibling.c_str(), X_OK) == 0;
  return usable ? sibling.string() : "arrayd";
}

std::string FolderTemplate() {
  constexpr size_t kLongestParent = sizeof(sockaddr_un::sun_path) - 40;
  const char* variable = std::getenv("TMPDIR");
  const std::string parent = variable != nullptr ? variable : "";
  const bool usable = parent.starts_with('/') && parent.size() <= kLongestParent;
  return (usable ? parent : "/tmp") + "/arrayd-XXXXXX";
}

bool SetsLogLevel(const std::vector<std::string>& arguments) {
  return std::ranges::any_of(
      arguments, [](const std::string& flag) { return flag.starts_with("--log-level"); });
}

bool Listens(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (probe < 0) return false;
  const bool connected =
      ::connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return connected;
}

// Moves `fd` clear of the numbers that the daemon's descriptors get, which are free for the taking
// in a program that has closed its own standard streams.
int AboveDaemonDescriptors(int fd) {
  if (fd < 0 || fd > kLifelineInDaemon) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, kLifelineInDaemon + 1);
  close(fd);
  return moved;
}

// Returns an errno value, or 0.
int SpawnDetached(std::vector<std::string> command, int log, int lifeline, pid_t& pid) {
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, log, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, lifeline, kLifelineInDaemon);
  posix_spawn_file_actions_addclosefrom_np(&files, kLifelineInDaemon + 1);

  // In a session of its own, it does not get the Ctrl-C that this program may choose to survive.
  sigset_t no_signals;
  sigemptyset(&no_signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  // If this program is a service, the daemon must not speak to systemd in its name.
  std::vector<char*> variables;
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    if (!std::string_view(*each).starts_with("NOTIFY_SOCKET=")) variables.push_back(*each);
  }
  variables.push_back(nullptr);

  const int error = posix_spawnp(&pid, argv[0], &files, &attributes, argv.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PrivateDaemon>> PrivateDaemon::Start(const ConnectOptions& options) {
  std::unique_ptr<PrivateDaemon> daemon(new PrivateDaemon);
  std::string folder = FolderTemplate();
  if (mkdtemp(folder.data()) == nullptr) return SystemFailure(folder);
  daemon->folder_ = folder;
  const std::string& program = options.daemon_program;
  ARRAYD_RETURN_IF_ERROR(
      daemon->Spawn(program.empty() ? FindProgram() : program, options.daemon_arguments));
  ARRAYD_RETURN_IF_ERROR(daemon->AwaitListening(options));
  // Nobody else reads its log, and so would hear that it has fallen back to the CPU, say.
  if (const std::string warnings = daemon->LastWords();
      !warnings.empty() && !SetsLogLevel(options.daemon_arguments)) {
    std::fprintf(stderr, "arrayd: the private daemon says: %s\n", warnings.c_str());
  }
  return daemon;
}

PrivateDaemon::~PrivateDaemon() {
  if (lifeline_ >= 0) close(lifeline_);
  // The signal covers a child that was made without fork's handlers, and holds the pipe open.
  if (!Exited()) kill(pid_, SIGTERM);
  const auto deadline = Clock::now() + kExitPatience;
  while (!Exited() && Clock::now() < deadline + kExitPatience) {
    if (Clock::now() > deadline) kill(pid_, SIGKILL);
    std::this_thread::sleep_for(kPollInterval);
  }
  if (log_ >= 0) close(log_);
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

std::string PrivateDaemon::LastWords() const {
  struct stat file{};
  fstat(log_, &file);
  std::string text(std::min(file.st_size, kLastWordsBytes), '\0');
  text.resize(
      std::max<ssize_t>(0, pread(log_, text.data(), text.size(), file.st_size - text.size())));
  text.erase(text.find_last_not_of('\n') + 1);
  return text;
}

absl::Status PrivateDaemon::Spawn(const std::string& program,
                                  const std::vector<std::string>& arguments) {
  // Unlike a pipe, a file in memory never blocks a daemon whose log nobody reads.
  log_ = AboveDaemonDescriptors(memfd_create("arrayd-log", MFD_CLOEXEC));
  if (log_ < 0) return SystemFailure("memfd_create");
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemFailure("pipe");
  lifeline_ = AboveDaemonDescriptors(ends[1]);
  lifeline_guard_.emplace(lifeline_);
  const int daemon_end = AboveDaemonDescriptors(ends[0]);

  std::vector<std::string> command = {program, "--listen", model::ToString(address()),
                                      "--exit-with-fd", std::to_string(kLifelineInDaemon)};
  if (!SetsLogLevel(arguments)) command.insert(command.end(), {"--log-level", "warn"});
  command.insert(command.end(), arguments.begin(), arguments.end());

  const int error = SpawnDetached(std::move(command), log_, daemon_end, pid_);
  close(daemon_end);
  if (error == 0) return absl::OkStatus();
  pid_ = 0;
  if (error != ENOENT || program != "arrayd") return SystemFailure(program, error);
  return Failure(
      "there is no `arrayd` beside this program or on PATH; install it, or add its "
      "folder to PATH");
}

absl::Status PrivateDaemon::AwaitListening(const ConnectOptions& options) {
  const std::chrono::milliseconds timeout = options.connect_timeout;
  const auto deadline = Clock::now() + timeout;
  while (!Listens(address().socket_path)) {
    if (Exited()) {
      return Failure(
          WIFSIGNALED(wait_status_)
              ? fmt::format("it died of signal {}: {}", WTERMSIG(wait_status_), LastWords())
              : fmt::format("it exited with status {}: {}", WEXITSTATUS(wait_status_),
                            LastWords()));
    }
    if (Clock::now() > deadline) {
      return Failure(fmt::format("it was not listening after {} ms; raise the timeout. {}",
                                 timeout.count(), LastWords()));
    }
    if (options.check_interrupt) options.check_interrupt();
    std::this_thread::sleep_for(kPollInterval);
  }
  return absl::OkStatus();
}

bool PrivateDaemon::Exited() {
  // A failure means that the program reaps its children itself, and has reaped this one.
  if (pid_ != 0 && waitpid(pid_, &wait_status_, WNOHANG) != 0) pid_ = 0;
  return pid_ == 0;
}

}  // namespace arrayd::client
