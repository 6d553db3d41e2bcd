#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "client/src/transport/batcher.h"
#include "client/src/transport/link.h"
#include "client/src/transport/replies.h"

namespace arrayd::client {

// Tells the daemon what it need not do, in calls of their own, since a batch would wait behind that
// very work. It belongs to its link's lock.
class Canceller {
 public:
  Canceller(Link& link, Batcher& batcher) : link_(link), batcher_(batcher) {}

  // Stops all that has been issued and has not ended, and waits until the daemon has heard. Throws.
  void CancelAll(Lock& lock);

  // Nobody waits for `reply` any more, so it is no reason to go on computing. Does nothing if the
  // reply is done. It may get lost with the connection.
  void Abandon(const Reply& reply) noexcept;

 private:
  void SendAbandoned();

  Link& link_;
  Batcher& batcher_;
  std::vector<uint64_t> abandoned_;  // Not yet sent.
  // While a call carries others: the count of breaks when it began, as a break ends it in silence.
  std::optional<uint64_t> sending_;
};

}  // namespace arrayd::client
