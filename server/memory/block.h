#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "server/memory/allocator.h"

namespace arrayd::memory {

// One buffer's memory, and the queued work that uses it. The memory may move under it: see Room.
// Until it is published, only its session's thread and that session's transfers use it.
class Block {
 public:
  Block(Allocator& allocator, Allocation allocation);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  // On a GPU, or once published, these two are good only while the block is pinned or held.
  std::byte* data() const { return allocation_.data; }
  // Its bytes in the host's memory, in place of data(); null unless it is spilled.
  const std::shared_ptr<std::byte>& spilled() const { return spilled_; }

  kernels::Device& device() const { return *allocation_.device; }
  int place() const { return allocation_.place; }
  Room& room() const { return *allocation_.room; }
  Owner* owner() const { return allocation_.owner; }
  // Null unless the client can map it.
  const kernels::SharedMemory* shared() const;

  // From now on any thread may use it, and it may outlive its session: only its tenant is charged.
  // No download may be reading it.
  void Publish();
  bool published() const { return published_; }
  // Whether what is written to it can be seen outside its session's replies.
  bool exposed() const { return published_ || allocation_.shared != nullptr; }

  // What a reader must come after. Its event is null if no stream has written.
  Fence last_write() const;
  // What a writer must come after.
  Fences uses() const;
  // Adds those of the above that are on other streams.
  void AddConflicts(StreamId stream, bool writing, Fences& conflicts) const;

  void NoteRead(const Fence& fence);
  void NoteWrite(const Fence& fence);

  // A download reads at the client's pace, outside any fence, so the block must not change under
  // it. Not for one that is exposed.
  void BeginDownload() { ++downloads_; }
  void EndDownload() { --downloads_; }
  bool downloading() const { return downloads_ > 0; }

 private:
  friend class Room;

  // Whether other threads may use or move it. If not, nothing is locked or counted.
  bool contended() const { return listed_ || published_; }
  std::unique_lock<std::mutex> Guard() const;
  void AddUse(const Fence& fence);

  Allocator* allocator_;
  const bool listed_;
  std::atomic<bool> published_ = false;
  std::atomic<int> downloads_ = 0;

  mutable std::mutex mutex_;  // For the fences, and for a change of memory.
  Allocation allocation_;
  Fence last_write_;
  std::shared_ptr<std::byte> spilled_;

  // Under the room's lock.
  int pins_ = 0;
  bool moving_ = false;
  uint64_t claimed_by_ = 0;
  std::list<Block*>::iterator entry_;
};

}  // namespace arrayd::memory
