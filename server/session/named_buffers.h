#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "proto/model/operation.h"
#include "server/engine/buffer.h"
#include "server/session/write_news.h"

namespace arrayd::session {

// The named buffers that a session has published or attached, without keeping any alive. It has one
// Buffer for each, however often it attaches, since overlap is judged by that.
class NamedBuffers {
 public:
  struct Known {
    std::weak_ptr<engine::Buffer> buffer;
    model::Handle first_handle = 0;
    std::shared_ptr<void> following;
  };

  // Null unless its buffer still lives.
  const Known* Find(const memory::NamedBuffer* named) const {
    const auto found = known_.find(named);
    return found == known_.end() || found->second.buffer.expired() ? nullptr : &found->second;
  }

  // Does nothing if the buffer is known, or has no bytes.
  void Add(const engine::BufferPtr& buffer, model::Handle handle, const WriteNews& news) {
    if (buffer->named == nullptr || Find(buffer->named.get()) != nullptr) return;
    if (known_.size() > 2 * size_after_pruning_) {
      absl::erase_if(known_, [](const auto& entry) { return entry.second.buffer.expired(); });
      size_after_pruning_ = known_.size();
    }
    buffer->parting = buffer->named->Parting();
    known_[buffer->named.get()] = {buffer, handle, news.Follow(*buffer->named)};
  }

 private:
  absl::flat_hash_map<const memory::NamedBuffer*, Known> known_;
  size_t size_after_pruning_ = 0;
};

}  // namespace arrayd::session
