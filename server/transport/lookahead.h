#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>

#include "server/session/session.h"
#include "server/transport/carrier.h"

namespace arrayd::transport {

// Gives a session's thread the messages of its call. While that thread is held up in a batch, a
// second one reads on, and the session is told what those messages release. Otherwise a release
// would wait behind the very work that it makes pointless.
class Lookahead {
 public:
  Lookahead(session::Session& session, Carrier& carrier);
  Lookahead(const Lookahead&) = delete;
  Lookahead& operator=(const Lookahead&) = delete;
  // Cancels the call if the second thread is still reading from it.
  ~Lookahead();

  // The next message, which lasts until the next call; null if no more come.
  absl::StatusOr<const Carrier::Message*> Next();

 private:
  // Who may read from the carrier.
  enum class State : uint8_t {
    kReading,   // The session's thread, which is doing so.
    kApplying,  // Whichever thread next changes the state.
    kAhead,     // The scout. The members after the mutex are in use.
  };

  // Called from time to time while the session is held up.
  void Look();
  void Scout();
  // These need the lock.
  bool HasRoom() const;
  void DropOldest();

  session::Session& session_;
  Carrier& carrier_;
  std::atomic<State> state_ = State::kReading;
  Carrier::Message own_;

  struct Early {
    Carrier::Message message;
    int64_t operations = 0;
    int64_t charged_bytes = 0;
  };

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::unique_ptr<Early>> early_;
  const Carrier::Message* applying_ = nullptr;  // `own_`, the first of `early_`, or null.
  int64_t operations_ = 0;
  int64_t bytes_ = 0;
  bool over_quota_ = false;
  bool has_last_ = false;  // No batch can follow `early_`.
  absl::Status failure_;
  bool scouting_ = false;
  std::thread scout_;
};

}  // namespace arrayd::transport
