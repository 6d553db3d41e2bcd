#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "proto/model/array_identity.h"
#include "server/memory/block.h"

namespace arrayd::memory {

// A buffer that several sessions have: it points to its current version. Thread-safe.
class NamedBuffer {
 public:
  // The right to lease the current version, or with `writing` to queue a write or replace it. Turns
  // come in order of arrival, and those that only read may overlap.
  class Turn {
   public:
    Turn(NamedBuffer& buffer, bool writing);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    absl::Status Await(const Requester& requester) const;

   private:
    NamedBuffer& buffer_;
    std::list<bool>::iterator entry_;
  };

  // Publishes the block. Its owner pays for every later current version too.
  explicit NamedBuffer(std::shared_ptr<Block> block);

  Owner& owner() const { return owner_; }

  // These two need a turn. After a write has been queued, `version` is where it goes.
  const std::shared_ptr<Block>& current() const { return current_; }
  void NoteWrite(std::shared_ptr<Block> version);

  int64_t writes() const { return writes_; }
  // Counts a write that changes nothing, and returns the new count.
  int64_t CountWrite();
  model::ArrayIdentity identity() const {
    return {id_, static_cast<uint64_t>(writes_), loaded_from_};
  }
  // Before anyone else has the buffer.
  void NoteLoadedFrom(uint64_t generation) { loaded_from_ = generation; }
  // Whether a client can write it unannounced.
  bool mapped() const { return mapped_; }
  // Has `notify` called after each write, for as long as the result lives. Of this buffer, it may
  // only ask the writes and the identity.
  std::shared_ptr<void> Watch(std::function<void()> notify);

 private:
  Owner& owner_;
  const uint64_t id_;
  uint64_t loaded_from_ = 0;
  std::shared_ptr<Block> current_;
  std::atomic<int64_t> writes_ = 0;
  std::atomic<bool> mapped_;

  std::mutex mutex_;
  std::condition_variable shortened_;
  std::list<bool> line_;  // Whether each turn writes.
  std::list<std::weak_ptr<std::function<void()>>> watchers_;
};

}  // namespace arrayd::memory
