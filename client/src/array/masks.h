#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/container/inlined_vector.h"
#include "client/src/array/known.h"

// What the client knows of a mask without asking: whether another is the same, and its count.
namespace arrayd::client {

struct MaskFacts {
  using Key = absl::InlinedVector<int64_t, 24>;
  static constexpr int64_t kUncounted = -1;

  // Masks of one session that have equal keys have equal shapes and elements. A key names a version
  // of a buffer and a view of it, or else an op and the keys of its operands.
  Key key;
  uint64_t writes = 0;  // Those of the mask's buffer, for as long as this describes it.
  std::atomic<int64_t> count = kUncounted;
};

// For a new array of bools, so that `a[a > 0] = f(a[a > 0])` is seen to have one mask.
void NoteRecipe(model::Op op, std::span<const Term> operands, const ArrayState& result);

// Of the mask as it is now. Null if others may write it.
std::shared_ptr<MaskFacts> FactsOf(const ArrayState& mask);

// Makes the facts that name this buffer out of date.
void ForgetFacts(const ArrayState& root);

}  // namespace arrayd::client
