#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "arrayd/error.h"
#include "client/src/transport/callback_thread.h"
#include "client/src/transport/transfer_queue.h"
#include "client/src/transport/unseen_failures.h"
#include "proto/model/operation.h"

namespace arrayd::client {

using Callback = std::function<void(const std::optional<Error>&)>;

// Something that the daemon owes: a completion, a transfer, or a completion and then a transfer.
// It belongs to its connection's lock until `done`; afterwards only `transit` and `upload` change.
struct Reply {
  uint64_t id = 0;
  bool done = false;
  model::Completion completion;
  model::Handle stream = 0;
  bool waits_for_work = false;  // Of its stream.
  bool is_peek = false;
  model::Handle buffer = 0;  // What it reads, if it may bring word of a failed write to that.

  // For a download; without a transfer, the bytes are in the completion.
  std::optional<std::span<std::byte>> destination;
  uint64_t transfer = 0;
  Transit transit;
  // For the event of a write: the upload that feeds it.
  std::shared_ptr<Reply> upload;

  // The user's, so they are destroyed on the callback thread.
  std::shared_ptr<const void> owner;
  std::vector<Callback> callbacks;

  bool unattended = false;  // Must make progress though no caller waits.
};
using ReplyPtr = std::shared_ptr<Reply>;

// The replies that are owed, and what is to happen when each is done.
class Replies {
 public:
  // `watcher` is woken when a reply is first left unattended.
  Replies(std::condition_variable& watcher, uint64_t last_id)
      : watcher_(watcher), last_id_(last_id) {}

  ReplyPtr Expect(model::Handle stream, model::Handle buffer = 0);
  // The reply that `completion` is for, or null. A failed write in it counts as unseen from now on.
  ReplyPtr Answered(const model::Completion& completion);
  void Finish(uint64_t id, const absl::Status& status);
  void FailAll(const absl::Status& failure);

  // Lets the reply make progress though no caller waits, and keeps `owner` until it is done.
  void LeaveUnattended(Reply& reply, std::shared_ptr<const void> owner = nullptr);
  void Then(Reply& reply, Callback callback);
  // Ends a transfer at once for its caller. False if there is none, or it is too late.
  bool Cancel(Reply& carrier);
  // Needed before a reply is given an owner, since it may throw.
  void PrepareForOwner() { callbacks_.EnsureStarted(); }
  // Without the lock, once nothing is owed: waits for those that were posted.
  void EndCallbacks() { callbacks_.End(); }

  uint64_t last_id() const { return last_id_; }
  bool empty() const { return owed_.empty(); }
  bool has_room() const;
  bool any_unattended() const { return unattended_ > 0; }
  // Whether a read of `buffer` that came before the reply `id` is still to be answered.
  bool HasEarlierRead(model::Handle buffer, uint64_t id) const;
  std::vector<ReplyPtr> Matching(absl::FunctionRef<bool(const Reply&)> wanted) const;

  // A caller has got the outcome of `reply`.
  void MarkSeen(const Reply& reply);
  UnseenFailures& unseen() { return *unseen_; }

 private:
  void PostCallback(const Reply& reply, Callback callback);

  std::condition_variable& watcher_;
  uint64_t last_id_;
  std::unordered_map<uint64_t, ReplyPtr> owed_;
  std::set<std::pair<model::Handle, uint64_t>> unanswered_reads_;  // Buffers and ids.
  int unattended_ = 0;
  // Callbacks may outlive the connection.
  const std::shared_ptr<UnseenFailures> unseen_ = std::make_shared<UnseenFailures>();
  CallbackThread callbacks_;
};

}  // namespace arrayd::client
