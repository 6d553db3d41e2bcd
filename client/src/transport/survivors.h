#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "client/src/transport/replies.h"
#include "proto/model/array_identity.h"
#include "proto/model/borrowed.h"

namespace arrayd::client {

// A handle that a later session can make again: that of a named array, a stream or a pool.
struct Survivor {
  // What has become of the writes that were not waited for when its session ended.
  enum class Writes : uint8_t { kConfirmed, kQueued, kUnknown };

  // What makes it. For an array there is one for each name that it had here, the latest last.
  std::vector<model::Action> actions;
  model::Handle handle = 0;  // In the latest session that has had it.

  // The rest is for an array.
  model::ArrayIdentity identity;  // Its writes are kept apart.
  Writes writes = Writes::kConfirmed;
  int64_t bytes = 0;
  uint32_t device = 0;
  // What an operand without a layout means, where attaching would give it another.
  std::optional<model::Layout> layout;
  // The first handle over its buffer: as the callers know it, and in that session.
  model::Handle buffer = 0;
  model::Handle first_handle = 0;
};

// A connection's survivors, by the handles that their callers have, and how much of each named
// array's history this client has seen. It belongs to the connection's lock.
class Survivors {
 public:
  void Add(model::Handle handle, model::Action action);
  // `named` is the daemon's answer. An array that is known gains the name.
  Survivor& AddArray(model::Handle handle, const model::NamedArray& named, bool read_only);
  // Returns the handle that it had in the latest session, or else `handle`.
  model::Handle Remove(model::Handle handle) {
    return handle > greatest_ ? handle : RemoveIfKnown(handle);
  }
  Survivor* Find(model::Handle handle);
  // The handles up to `last` of the arrays that had this name.
  std::vector<model::Handle> Named(const model::NamedArray& named, model::Handle last) const;

  void Identify(Survivor& array, const model::NamedArray& named);
  std::string IdentityOf(const Survivor& array);

  // Replies from `next_reply` on come after the write.
  void NoteWrite(model::Handle handle, model::Handle stream, uint64_t next_reply);
  // Comes before a caller can see the answer. `reply` may be null.
  void NoteAnswer(const Reply* reply, const model::Completion& completion) {
    if (!completion.stats.empty()) TakeNews(completion);
    if (!unconfirmed_.empty() && reply != nullptr) Confirm(*reply, completion);
  }
  bool has_unconfirmed_writes() const { return !unconfirmed_.empty(); }
  // The session has ended, and left its unconfirmed writes so.
  void EndSession(Survivor::Writes writes);

  // While an array is being named or attached, news of it may come before its identity does.
  int naming = 0;

 private:
  model::Handle RemoveIfKnown(model::Handle handle);
  void TakeNews(const model::Completion& completion);
  void Confirm(const Reply& reply, const model::Completion& completion);
  void NoteSeen(uint64_t buffer, uint64_t writes);

  std::map<model::Handle, Survivor> survivors_;
  model::Handle greatest_ = 0;
  std::unordered_map<uint64_t, uint64_t> writes_seen_;  // By ArrayIdentity::buffer.
  // By that and the stream: the first reply that can confirm the latest write.
  std::map<std::pair<uint64_t, model::Handle>, uint64_t> unconfirmed_;
};

}  // namespace arrayd::client
