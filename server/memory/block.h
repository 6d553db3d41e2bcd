#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "server/memory/allocator.h"

namespace arrayd::memory {

// Who reads a block later.
struct Reader {
  uint64_t session = 0;  // Zero for one outside every session's order, such as a download.
  Owner* owner = nullptr;
  bool ends_soon = false;  // Whether it goes at the daemon's pace, and not at a client's.

  bool operator==(const Reader&) const = default;
};

// One version of a buffer: its memory, and the queued work that uses it. The memory may move under
// it: see Room. Until it is published, only its session's thread and that session's transfers use
// it.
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
  void Publish();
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

  // Whether it is its session's alone, stays where it is, and has no queued work or reader. That
  // session's thread may then read and write it directly.
  bool IsAtRest() {
    if (contended()) return false;
    return (allocation_.fences.empty() && !ever_leased_.load(std::memory_order_relaxed)) ||
           ComeToRest();
  }
  // At least what was asked for.
  int64_t capacity() const { return allocation_.bytes; }

  // One that has a lease or a queued read, and is not of `session`; by preference one that does not
  // end soon.
  std::optional<Reader> ReaderBesides(uint64_t session);

  // For a published block that is losing its place as the current version: passes its charge to
  // one of its readers, the writer last. Reinstate and then ChargeAsCurrent undo that.
  void Supersede(uint64_t writing_session);
  void Reinstate() { superseded_ = false; }
  // Does nothing to a superseded block. See Allocation::kept.
  void ChargeAsCurrent(Owner& payer, bool kept);
  bool superseded() const { return superseded_; }

  // Comes before a mapped block is written, or its client is told that it may write.
  void NoteChange() { ++changes_; }

 private:
  friend class Lease;
  friend class Room;

  struct Leases {
    Reader reader;
    int count = 0;  // At zero, work that it has queued may still read the block.
  };

  // Whether other threads may use or move it. If not, nothing is locked or counted.
  bool contended() const { return listed_ || published_; }
  std::unique_lock<std::mutex> Guard() const;
  bool ComeToRest();
  void AddUse(const Fence& fence);
  void CountLease(const Reader& reader, int change);
  void ChargeAReader();
  // Needs the lock.
  void ForgetFinishedReaders();

  Allocator* allocator_;
  const bool listed_;
  std::atomic<bool> published_ = false;
  std::atomic<bool> ever_leased_ = false;
  std::atomic<bool> superseded_ = false;
  std::atomic<uint64_t> superseded_by_ = 0;  // The session that wrote the next version.
  std::atomic<int64_t> changes_ = 0;

  mutable std::mutex mutex_;  // For the fences, and for a change of memory.
  Allocation allocation_;
  Fence last_write_;
  std::shared_ptr<std::byte> spilled_;
  std::vector<Leases> readers_;

  // Under the room's lock.
  int pins_ = 0;
  bool moving_ = false;
  uint64_t claimed_by_ = 0;
  std::list<Block*>::iterator entry_;
};

// Keeps a block's contents from being written over, unless the block is mapped. Thread-safe.
class Lease {
 public:
  Lease(std::shared_ptr<Block> block, Reader reader);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  Block& block() const { return *block_; }
  // Fails if a mapped block may have changed since. Ask after reading it.
  absl::Status CheckUnchanged() const;

 private:
  const std::shared_ptr<Block> block_;
  const Reader reader_;
  const int64_t changes_;
};

}  // namespace arrayd::memory
