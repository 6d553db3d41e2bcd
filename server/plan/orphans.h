#pragma once

#include <span>
#include <vector>

#include "server/plan/node.h"

namespace arrayd::plan {

// Memory that the client has released and only recipes keep.
struct Orphan {
  const Node* node = nullptr;
  int64_t bytes = 0;  // What freeing it is worth.
};

// The pending nodes that take less memory than storing them frees. An orphan that a large value
// needs stays, and keeps no other from going.
std::vector<NodePtr> WorthStoringToFree(std::span<const Orphan> orphans);

}  // namespace arrayd::plan
