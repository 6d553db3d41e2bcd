#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "client/src/transport/calls.h"
#include "proto/local/ring.h"

namespace arrayd::client {

// What a transfer shares with its caller, under the channel's lock.
struct Transit {
  int64_t total_bytes = 0;
  int64_t moved_bytes = 0;
  // The caller has taken its memory back. The transfer then ends early, with any status.
  bool withdrawn = false;
  // An upload's last bytes have left, so it is too late to stop it.
  bool committed = false;
  // Of a download through a window: what the caller has taken out of that.
  int64_t consumed_bytes = 0;
  // Of an upload: what the daemon had when it was last resumed.
  int64_t confirmed_bytes = 0;
};

struct Transfer {
  using Source = std::span<const std::byte>;
  // All of it, or a window of kWindowBytes that the download goes round and round.
  using Destination = std::span<std::byte>;
  using Host = std::variant<Source, Destination>;

  static constexpr int64_t kWindowBytes = 8 << 20;

  std::string session_id;
  uint64_t id = 0;
  Host host;
  std::shared_ptr<Transit> transit;
  Finished finished;
  // An earlier call may have carried some of it.
  bool interrupted = false;
  // What was known to have arrived at the latest break.
  int64_t arrived_bytes = 0;
};

// Starts transfers in order, a few at a time, because each holds a thread of the daemon. The order
// matters for uploads: the daemon may not reach a later one until an earlier one is over.
class TransferQueue {
 public:
  // How much of the ring one queue takes.
  static constexpr int64_t kRingBytes = 16 << 20;

  // Asked about each failed call. If it says yes it has called Suspend, and the transfer goes on.
  using Interrupts = std::function<bool(const absl::Status&)>;

  TransferQueue(Channel& channel, Interrupts interrupts);

  // Before the first transfer: sends all through the ring's bytes from `position` on.
  void Share(std::shared_ptr<const local::Ring> ring, int64_t position);

  void Add(Transfer transfer);

  // For when the channel has aborted its calls. From then on transfers go in messages, because the
  // daemon may yet serve a broken call from the ring.
  void Suspend();
  // Each carries on where it was.
  void Resume();

  bool empty() const { return running_.empty() && waiting_.empty(); }
  // Grows when a transfer ends, and at a Suspend if more bytes are known to have arrived.
  uint64_t headway() const { return headway_; }

 private:
  void StartWaiting();

  Channel& channel_;
  const Interrupts interrupts_;
  std::shared_ptr<const local::Ring> ring_;
  std::list<Transfer> running_;  // In the order in which they started.
  std::deque<Transfer> waiting_;
  uint64_t headway_ = 0;
  // A running transfer holds one of these: the position of its part of the ring, if any.
  std::vector<std::optional<int64_t>> free_lanes_;
};

}  // namespace arrayd::client
