#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "client/src/transport/batcher.h"
#include "client/src/transport/link.h"
#include "client/src/transport/replies.h"

namespace arrayd::client {

// Counts the user's writes whose outcome is not known, so that the session's end can wait for them,
// and costs nothing if there are none.
class WriteLedger {
 public:
  using Meanwhile = absl::FunctionRef<void()>;

  WriteLedger(Link& link, Batcher& batcher, Replies& replies)
      : link_(link), batcher_(batcher), replies_(replies) {}

  void Note(bool others_see_it) {
    ++sent_;
    if (others_see_it) last_seen_by_others_ = sent_;
  }
  uint64_t sent() const { return sent_; }
  // The first `count` have landed, or been reported.
  void Confirm(uint64_t count) { confirmed_ = std::max(confirmed_, count); }

  // Waits for the writes and the uploads, without the binding's hooks, and prints what nobody saw.
  // If that takes long, it calls `meanwhile` from time to time, which may end it by throwing.
  void Settle(Lock& lock, Meanwhile meanwhile = [] {});

 private:
  bool AwaitAll(Lock& lock, Meanwhile meanwhile);
  bool Await(Lock& lock, const Reply& reply, Clock::time_point deadline, Meanwhile meanwhile);

  Link& link_;
  Batcher& batcher_;
  Replies& replies_;
  uint64_t sent_ = 0;
  uint64_t last_seen_by_others_ = 0;
  uint64_t confirmed_ = 0;
};

}  // namespace arrayd::client
