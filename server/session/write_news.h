#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "proto/model/operation.h"
#include "server/memory/named_buffer.h"

namespace arrayd::session {

// Tells a client of the writes to its named buffers, no later than with the first answer that may
// show them. After a restart the client can then tell whether the disk has all that it has seen.
// Thread-safe.
class WriteNews {
 public:
  // For as long as the result lives.
  std::shared_ptr<void> Follow(memory::NamedBuffer& buffer) const;

  bool is_due() const { return untold_->is_due; }
  // Adds the news to `completion`, which no other that has to wait for it overtakes.
  void Deliver(model::Completion& completion, absl::FunctionRef<void()> send);

 private:
  struct Untold {
    std::mutex mutex;
    absl::flat_hash_map<uint64_t, int64_t> writes;  // By buffer.
    std::atomic<bool> is_due = false;
  };

  // Another session's write may be adding to it while this one ends.
  const std::shared_ptr<Untold> untold_ = std::make_shared<Untold>();
  std::mutex delivering_;
};

}  // namespace arrayd::session
