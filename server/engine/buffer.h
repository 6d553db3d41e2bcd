#pragma once

#include <cstdint>
#include <memory>

#include "server/engine/doubts.h"
#include "server/memory/named_buffer.h"
#include "server/plan/node.h"

namespace arrayd::engine {

// What the views of an array share, in one session.
struct Buffer {
  // Its current version. For a named buffer, null except during a Step that uses it.
  plan::NodePtr value;
  int64_t bytes = 0;
  int place = 0;
  int64_t handles = 0;
  DoubtPtr doubt;
  uint64_t number = 0;  // Given when a write to it first might fail.

  // Set once it has been published or attached.
  std::shared_ptr<memory::NamedBuffer> named;
  // The version of that which the session saw last, while its recipes still read it.
  std::weak_ptr<plan::Node> last_seen;
  std::shared_ptr<void> parting;  // Tells `named` that the session no longer keeps it.
};
using BufferPtr = std::shared_ptr<Buffer>;

struct Array {
  BufferPtr buffer;
  model::Layout layout;
};

}  // namespace arrayd::engine
