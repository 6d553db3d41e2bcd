#pragma once

#include <functional>
#include <utility>

#include "client/src/transport/link.h"

namespace arrayd::client {

// Tells a broken connection from an ended session, and carries the session on over a new one.
class Resumer {
 public:
  // `on_break` runs when every call has been dropped.
  Resumer(Link& link, std::function<void()> on_break)
      : link_(link), on_break_(std::move(on_break)) {}

  void OnSessionCallEnded(const absl::Status& cause);
  // Whether the transfer that failed so is to go on once the session is resumed.
  bool InterruptsTransfer(const absl::Status& cause);

  // For the watcher. Returns with the session resumed, or failed.
  void Reconnect(Lock& lock);

 private:
  // Drops every call, and leaves it to the watcher to resume.
  void Interrupt(const absl::Status& cause);
  void TryToResume(Lock& lock);

  Link& link_;
  const std::function<void()> on_break_;
  // While the stream is not open: since when, and why the latest call ended, if it has.
  Clock::time_point broken_at_;
  absl::Status interruption_;
};

}  // namespace arrayd::client
