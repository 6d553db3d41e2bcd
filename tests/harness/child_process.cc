#include "tests/harness/child_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <thread>

namespace arrayd::harness {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kPollInterval{2};

std::vector<std::string> MergedEnvironment(const Environment& overrides) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!overrides.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : overrides) {
    entries.emplace_back(name).append("=").append(value);
  }
  return entries;
}

std::vector<char*> NullTerminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (size_t i = 0; i < strings.size(); ++i) pointers[i] = const_cast<char*>(strings[i].c_str());
  return pointers;
}

int Occurrences(const std::string& whole, const std::string& part) {
  int count = 0;
  for (size_t at = whole.find(part); at != std::string::npos; at = whole.find(part, at + 1)) {
    ++count;
  }
  return count;
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command, const Environment& environment)
    : output_fd_(memfd_create("output", MFD_CLOEXEC)) {
  if (output_fd_ < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
  fcntl(output_fd_, F_SETFL, O_APPEND);
  const std::vector<std::string> variables = MergedEnvironment(environment);
  const std::vector<char*> argv = NullTerminated(command);
  const std::vector<char*> envp = NullTerminated(variables);
  const pid_t parent = getpid();

  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (pid_ > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(output_fd_, STDOUT_FILENO);
  dup2(output_fd_, STDERR_FILENO);
  if (getppid() == parent) execvpe(argv[0], argv.data(), envp.data());
  _exit(127);
}

ChildProcess::~ChildProcess() {
  Signal(SIGKILL);
  Wait();
  close(output_fd_);
}

std::string ChildProcess::output() const {
  std::string text;
  std::array<char, 4096> block;
  ssize_t count = 0;
  while ((count = pread(output_fd_, block.data(), block.size(), text.size())) > 0) {
    text.append(block.data(), count);
  }
  return text;
}

bool ChildProcess::WaitForOutput(const std::string& text, int times) {
  const auto deadline = Clock::now() + kPatience;
  while (Occurrences(output(), text) < times) {
    if (Wait(kPollInterval) || Clock::now() > deadline) return Occurrences(output(), text) >= times;
  }
  return true;
}

void ChildProcess::Signal(int signal) {
  if (exit_status_) return;  // The pid may be someone else's by now.
  kill(pid_, signal);
  siginfo_t info;
  if (signal == SIGSTOP) waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOWAIT);
}

std::optional<int> ChildProcess::Wait(std::chrono::milliseconds timeout) {
  const auto deadline = Clock::now() + timeout;
  while (!exit_status_) {
    if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) {
      exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    } else if (Clock::now() >= deadline) {
      break;
    } else {
      std::this_thread::sleep_for(kPollInterval);
    }
  }
  return exit_status_;
}

}  // namespace arrayd::harness
