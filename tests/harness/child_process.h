#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace arrayd::harness {

// Variables to set on top of the test's own.
using Environment = std::map<std::string, std::string>;

// Long enough for a sanitized program on a loaded machine. Only a failing test waits this long.
inline constexpr std::chrono::seconds kPatience{60};

// A program that is killed when this is destroyed, or when the thread that started it ends.
class ChildProcess {
 public:
  // `command[0]` is looked up on PATH unless it has a slash. If it cannot run, the status is 127.
  explicit ChildProcess(const std::vector<std::string>& command,
                        const Environment& environment = {});
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  pid_t pid() const { return pid_; }

  // Its stdout and stderr so far.
  std::string output() const;

  // False if it ends, or patience does, before it has printed `text` that many times.
  bool WaitForOutput(const std::string& text, int times = 1);

  // After SIGSTOP, returns once it has stopped.
  void Signal(int signal);

  // Its exit code, or 128 plus the signal that ended it. Absent if it outlives `timeout`.
  std::optional<int> Wait(std::chrono::milliseconds timeout = kPatience);

 private:
  int output_fd_;
  pid_t pid_;
  std::optional<int> exit_status_;
};

}  // namespace arrayd::harness
