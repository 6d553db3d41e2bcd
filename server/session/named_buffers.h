#pragma once

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "proto/model/operation.h"
#include "server/plan/node.h"

namespace arrayd::session {

// The buffers that a session has published or attached, without keeping any alive. Each has one
// node, however often it is attached, since overlap is judged by node.
class NamedBuffers {
 public:
  struct Known {
    std::weak_ptr<plan::Node> node;
    model::Handle first_handle = 0;
    bool foreign = false;  // Of another tenant.
  };

  // Null unless its node still lives.
  const Known* Find(const memory::Block* block) const {
    const auto found = known_.find(block);
    return found == known_.end() || found->second.node.expired() ? nullptr : &found->second;
  }

  // Does nothing if the node is known, or has no memory.
  void Add(const plan::NodePtr& node, model::Handle handle, bool foreign) {
    const memory::Block* block = node->block().get();
    if (block == nullptr || Find(block) != nullptr) return;
    if (known_.size() > 2 * size_after_pruning_) {
      absl::erase_if(known_, [](const auto& entry) { return entry.second.node.expired(); });
      size_after_pruning_ = known_.size();
    }
    known_[block] = {node, handle, foreign};
  }

 private:
  absl::flat_hash_map<const memory::Block*, Known> known_;
  size_t size_after_pruning_ = 0;
};

}  // namespace arrayd::session
