#pragma once

#include <array>
#include <memory>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "proto/model/operation.h"
#include "server/engine/buffer.h"
#include "server/schedule/milestone.h"

namespace arrayd::session {

struct StreamNumber {
  int number = 0;
};
using EventPtr = std::shared_ptr<const schedule::Milestone>;

// What a handle names. A status stands for the result of a rejected operation.
using Entry = std::variant<engine::Array, StreamNumber, EventPtr, memory::Account*, absl::Status>;

// A session's handle table.
class Handles {
 public:
  // Whether the client may pick `handle` for a result, after `earlier` for the same operation.
  absl::Status CheckUnused(model::Handle handle, model::Handle earlier = 0) const;
  bool IsUnused(model::Handle handle) const { return handle > greatest_; }
  absl::Status CheckLive(model::Handle handle) const { return Find(handle).status(); }

  // `handle` has passed CheckUnused.
  void Add(model::Handle handle, Entry entry);
  void AddArray(model::Handle handle, engine::Array&& array);
  void AddError(model::Handle handle, absl::Status error);
  // For a handle beyond the quota, which takes no room: from the first such handle to the last,
  // all that are not in the table hold this error.
  void AddRefused(model::Handle handle, absl::Status error);
  // Shows `last_look` the entry first, if there is one.
  template <class Look>
  void Remove(model::Handle handle, Look last_look) {
    if (Recent& recent = RecentFor(handle); recent.handle == handle && handle != 0) {
      last_look(recent.entry);
      recent.handle = 0;
      // An array's place is kept for the next, so only what it holds goes.
      if (auto* array = std::get_if<engine::Array>(&recent.entry)) {
        array->buffer.reset();
      } else {
        recent.entry.emplace<engine::Array>();
      }
    } else if (const auto found = older_.find(handle); found != older_.end()) {
      last_look(found->second);
      older_.erase(found);
    } else {
      return;
    }
    --size_;
    if (!read_only_.empty()) read_only_.erase(handle);
  }

  // Takes the right to write from an array's handle.
  void MakeReadOnly(model::Handle handle) { read_only_[handle]; }
  bool IsReadOnly(model::Handle handle) const {
    return !read_only_.empty() && read_only_.contains(handle);
  }
  absl::Status CheckWritable(model::Handle handle) const;
  // Where a read-only handle keeps the copy that its client maps. Null for any other handle.
  engine::BufferPtr* MappedCopy(model::Handle handle);

  // The handle's array. Checks the operand's own layout, if it has one, against its buffer.
  absl::StatusOr<const engine::Array*> Array(const model::ArrayOperand& operand) const;
  // The same without the check or a reason: null unless the handle is an array's.
  engine::Array* FindArray(model::Handle handle) {
    return std::get_if<engine::Array>(const_cast<Entry*>(Lookup(handle)));
  }
  absl::StatusOr<int> Stream(model::Handle handle) const;
  absl::StatusOr<EventPtr> Event(model::Handle handle) const;
  absl::StatusOr<memory::Account*> Pool(model::Handle handle) const;

  // Whether `error` came out of a handle, and so names its operation already.
  static bool IsHeldError(const absl::Status& error);

  int64_t size() const { return size_; }

 private:
  // Most handles are temporaries, which go before another needs their place in a small table.
  struct Recent {
    model::Handle handle = 0;
    Entry entry;
  };

  Recent& RecentFor(model::Handle handle) { return recent_[handle % recent_.size()]; }
  const Entry* Lookup(model::Handle handle) const {
    const Recent& recent = recent_[handle % recent_.size()];
    if (recent.handle == handle) return handle != 0 ? &recent.entry : nullptr;
    const auto found = older_.find(handle);
    return found != older_.end() ? &found->second : nullptr;
  }
  // The place of a new handle, which holds no buffer.
  Entry& Claim(model::Handle handle);
  absl::StatusOr<const Entry*> Find(model::Handle handle) const;
  template <class T>
  absl::StatusOr<const T*> FindAs(model::Handle handle, std::string_view expected) const;

  std::array<Recent, 32> recent_;
  absl::flat_hash_map<model::Handle, Entry> older_;
  int64_t size_ = 0;
  absl::flat_hash_map<model::Handle, engine::BufferPtr> read_only_;
  model::Handle greatest_ = 0;
  model::Handle first_refused_ = 0;
  model::Handle last_refused_ = 0;
  Entry refusal_;
};

}  // namespace arrayd::session
