#pragma once

#include <atomic>
#include <utility>

#include "server/memory/allocator.h"

namespace arrayd::memory {

// Owns an allocation, and remembers the queued work that uses it. Only its session's thread changes
// the fences.
class Block {
 public:
  Block(Allocator& allocator, Allocation allocation)
      : allocator_(allocator), allocation_(std::move(allocation)) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { allocator_.Free(std::move(allocation_)); }

  std::byte* data() const { return allocation_.data; }
  kernels::Device& device() const { return *allocation_.device; }
  int place() const { return allocation_.place; }
  // Null unless the client can map it.
  const kernels::SharedMemory* shared() const { return allocation_.shared.get(); }

  // What a reader must come after. Its event is null if no stream has written.
  const Fence& last_write() const { return last_write_; }
  // What a writer must come after.
  const Fences& uses() const { return allocation_.fences; }

  void NoteRead(const Fence& fence) {
    for (Fence& use : allocation_.fences) {
      if (use.stream == fence.stream) {
        use = fence;
        return;
      }
    }
    allocation_.fences.push_back(fence);
  }

  void NoteWrite(const Fence& fence) {
    last_write_ = fence;
    allocation_.fences.assign(1, fence);
  }

  // A download reads at the client's pace, outside any fence, so the block must not change under
  // it.
  void BeginDownload() { ++downloads_; }
  void EndDownload() { --downloads_; }
  bool downloading() const { return downloads_ > 0; }

 private:
  Allocator& allocator_;
  Allocation allocation_;
  Fence last_write_;
  std::atomic<int> downloads_ = 0;
};

}  // namespace arrayd::memory
