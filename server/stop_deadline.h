#pragma once

#include <chrono>
#include <memory>

#include "absl/status/status.h"
#include "server/session/saver.h"

namespace arrayd::server {

// Ends the process if a stop takes too long. No thread can be made to leave a driver's call or a
// compiler, and any of them may be the one that the orderly stop waits for, even the main one.
class StopDeadline {
 public:
  // The time runs from SIGTERM or SIGINT, which must be blocked; from when `exit_with_fd` is
  // readable, unless that is -1; or from Begin.
  static absl::StatusOr<StopDeadline> Watch(std::chrono::milliseconds drain_timeout,
                                            int exit_with_fd, session::Saver& saver);
  StopDeadline(StopDeadline&&) = default;
  // The watch goes on, without the saver.
  ~StopDeadline();

  // `cause` is the fault for which the daemon stops, if any.
  void Begin(const absl::Status& cause);
  // Saves the persisted arrays, unless the watch has done so, and gives what the daemon exits with.
  absl::Status Save();

 private:
  struct State;

  explicit StopDeadline(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace arrayd::server
