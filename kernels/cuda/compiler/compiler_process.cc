#include "kernels/cuda/compiler/compiler_process.h"

#include <fmt/core.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>
#include <fstream>
#include <system_error>
#include <thread>

#include "proto/model/descriptor.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

using model::Error;
using model::ErrorKind;

constexpr const char* kChildName = "arrayd-compiler";
constexpr int kSocketInChild = STDIN_FILENO;
constexpr int kPollMilliseconds = 10;
constexpr int kNiceness = 10;

// The source follows it.
struct Request {
  Compiler::Target target;
  CompilingLimits limits;
};

// The child's exit status. After the first two, it has sent the image or the error's message.
enum Ending : uint8_t { kCompiled = 0, kFailed = 100, kUnwanted, kOutOfTime, kOutOfMemory };

bool SendAll(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

// False once the other end has sent all.
bool ReceiveMore(int socket, std::string& bytes) {
  std::array<char, 16 << 10> piece;
  const ssize_t received = TEMP_FAILURE_RETRY(read(socket, piece.data(), piece.size()));
  if (received > 0) bytes.append(piece.data(), received);
  return received > 0;
}

std::chrono::duration<double> ProcessorTime() {
  return std::chrono::duration<double>(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
}

// Without the pages of files, such as NVRTC's code.
int64_t PrivateBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  int64_t shared = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> shared;
  return (resident - shared) * getpagesize();
}

[[noreturn]] void EndAtALimit(CompilingLimits limits) {
  pollfd hangup{.fd = kSocketInChild};
  while (poll(&hangup, 1, kPollMilliseconds) <= 0) {
    if (ProcessorTime() > limits.processor_time) _exit(kOutOfTime);
    if (PrivateBytes() > limits.memory_bytes) _exit(kOutOfMemory);
  }
  _exit(kUnwanted);
}

absl::StatusOr<Compiled> Answer(const std::string& message) {
  Request request{};
  if (message.size() < sizeof(request)) _exit(kUnwanted);
  std::memcpy(&request, message.data(), sizeof(request));
  std::thread(EndAtALimit, request.limits).detach();
  ARRAYD_ASSIGN_OR_RETURN(const Compiler compiler,
                          Compiler::Load(request.target.driver_major, request.target.architecture));
  return compiler.Compile(message.substr(sizeof(request)));
}

// glibc gives it the arguments of `main`. So any program with this back end can be its own child.
[[gnu::constructor]] void CompileIfChild(int count, char** arguments) {
  if (count != 1 || std::strcmp(arguments[0], kChildName) != 0) return;
  pthread_setname_np(pthread_self(), kChildName);
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + kNiceness);
  std::string message;
  while (ReceiveMore(kSocketInChild, message)) {
  }
  const absl::StatusOr<Compiled> compiled = Answer(message);
  const bool is_sent = SendAll(
      kSocketInChild, compiled.ok() ? compiled->image : std::string(compiled.status().message()));
  _exit(!is_sent ? kUnwanted : compiled.ok() ? kCompiled : kFailed);
}

absl::Status SystemFailure(int error) {
  return Error(ErrorKind::kInternal, "the process that compiles a kernel could not be run: " +
                                         std::generic_category().message(error));
}

absl::StatusOr<pid_t> Spawn(const model::Descriptor& socket) {
  // Whoever started this program may have left it ignored, which discards exit statuses.
  struct sigaction action{};
  sigaction(SIGCHLD, nullptr, &action);
  if (action.sa_handler == SIG_IGN) std::signal(SIGCHLD, SIG_DFL);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket.get(), kSocketInChild);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  std::string name = kChildName;
  const std::array<char*, 2> arguments = {name.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawn(&child, "/proc/self/exe", &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return SystemFailure(error);
  return child;
}

absl::Status TooLarge(std::string_view limit) {
  return Error(ErrorKind::kValue,
               fmt::format("compiling the kernel for the GPU takes more than the limit of {}: "
                           "split it into smaller kernels",
                           limit));
}

}  // namespace

absl::StatusOr<std::string> CompileInAProcess(const Compiler& compiler, const std::string& source,
                                              const CompilingLimits& limits,
                                              absl::FunctionRef<bool()> is_cancelled) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemFailure(errno);
  }
  const model::Descriptor socket(ends[0]);
  ARRAYD_ASSIGN_OR_RETURN(const pid_t child, Spawn(model::Descriptor(ends[1])));

  const Request request{compiler.target(), limits};
  // If this fails, the way in which the child has ended says why.
  SendAll(socket.get(),
          std::string(reinterpret_cast<const char*>(&request), sizeof(request)) + source);
  shutdown(socket.get(), SHUT_WR);
  std::string answer;
  pollfd readable{.fd = socket.get(), .events = POLLIN};
  while (!is_cancelled() &&
         (poll(&readable, 1, kPollMilliseconds) <= 0 || ReceiveMore(socket.get(), answer))) {
  }
  if (is_cancelled()) kill(child, SIGKILL);
  int ending = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &ending, 0)) < 0) return SystemFailure(errno);

  if (is_cancelled()) return absl::CancelledError();
  switch (WIFEXITED(ending) ? WEXITSTATUS(ending) : -1) {
    case kCompiled:
      return answer;
    case kFailed:
      return Error(ErrorKind::kInternal, answer);
    case kOutOfTime:
      return TooLarge(fmt::format("{:g} s of processor time",
                                  std::chrono::duration<double>(limits.processor_time).count()));
    case kOutOfMemory:
      return TooLarge(fmt::format("{} MiB of memory", limits.memory_bytes >> 20));
    default:
      return Error(ErrorKind::kInternal,
                   fmt::format("the process that compiles a kernel ended with {} {}",
                               WIFEXITED(ending) ? "status" : "signal",
                               WIFEXITED(ending) ? WEXITSTATUS(ending) : WTERMSIG(ending)));
  }
}

}  // namespace arrayd::kernels::cuda
