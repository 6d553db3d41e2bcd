#pragma once

#include "client/src/transport/link.h"
#include "client/src/transport/setbacks.h"
#include "client/src/transport/transfers.h"

namespace arrayd::client {

// Tells a broken connection from an ended session, and carries the session on over a new one.
class Resumer {
 public:
  Resumer(Link& link, Transfers& transfers, const Replies& replies)
      : link_(link), transfers_(transfers), replies_(replies) {}

  void OnSessionCallEnded(const absl::Status& cause);
  // Whether the transfer that failed so is to go on once the session is resumed.
  bool InterruptsTransfer(const absl::Status& cause);

  // For the watcher. Returns with the session resumed, or failed.
  void Reconnect(Lock& lock);

 private:
  // Drops every call, and leaves it to the watcher to resume.
  void Interrupt(const absl::Status& cause, bool of_transfer = false);
  void NoteBreak(bool of_transfer);
  void TryToResume(Lock& lock);
  absl::Status Expiry() const;
  // With the reason why a file could not be read again, if there is one.
  absl::Status WithStaleSecrets(const absl::Status& cause) const;

  Link& link_;
  Transfers& transfers_;
  const Replies& replies_;

  Setbacks setbacks_;
  Clock::time_point opened_at_ = Clock::now();
  // At the latest break.
  uint64_t stream_headway_ = 0;
  uint64_t transfers_headway_ = 0;

  // While the stream is not open: since when, and why the latest call ended, if it has.
  Clock::time_point broken_at_;
  absl::Status interruption_;
  // Of reading the token and the TLS files for the latest resume.
  absl::Status reread_;
};

}  // namespace arrayd::client
