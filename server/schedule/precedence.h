#pragma once

#include <span>

#include "server/memory/block.h"

namespace arrayd::schedule {

// Orders the threads that queue conflicting work on published blocks, first come first served.
// Fences cannot: work has one only once all of it is queued, and on a GPU that is when it nearly
// has ended. It costs nothing unless a block is published.
class Precedence {
 public:
  using Blocks = std::span<memory::Block* const>;

  Precedence(Blocks reads, Blocks writes);
  Precedence(const Precedence&) = delete;
  Precedence& operator=(const Precedence&) = delete;
  ~Precedence();

  // Until every earlier one that conflicts is gone.
  absl::Status Await(const memory::Requester& requester) const;

  bool in_line() const { return in_line_; }

 private:
  bool Writes(Blocks blocks) const;
  bool ConflictsWith(const Precedence& other) const;

  const Blocks reads_;
  const Blocks writes_;
  const bool in_line_;
};

}  // namespace arrayd::schedule
