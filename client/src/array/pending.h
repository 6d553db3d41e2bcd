#pragma once

#include <algorithm>
#include <atomic>
#include <span>

#include "client/src/array/known.h"

// Selections whose size is pending. `a[mask]` sends nothing, and neither does elementwise work on
// it: the array holds a Formula. Writing that through the same mask, or summing it, needs no count.
// Any other use settles it: the mask is counted, and the work runs over the picked elements. No
// result depends on which of the two happens.
namespace arrayd::client {

inline bool AnyIsPending(std::span<const Term> terms) {
  return std::ranges::any_of(
      terms, [](const Term& term) { return term.array != nullptr && term.array->is_pending(); });
}

// Each of these gives no array, or false, if its caller has to take the ordinary way.

// `source[mask]`, for a new view of the mask's shape.
Array SelectLater(const Array& source, const Array& mask);

// Some operand is pending, or the array.
Array ApplyLater(model::Op op, std::span<const Term> operands);
bool UpdateLater(model::Op op, std::span<const Term> operands, const ArrayState& target);
Array CastLater(const ArrayState& array, model::DType dtype);
Array ReducePending(const ArrayState& array, model::ReduceOp op);
// `target[mask] = value`, for a target of the mask's shape.
bool AssignPending(const Array& target, const Array& mask, const ArrayState& value);

void SettlePending(const ArrayState& array);
void SettleAllPending(const Connection& connection);

// Before and after a write to the buffer is sent, and before others may write it.
void DetachFrom(const ArrayState& root);
inline void NoteChange(const ArrayState& root) {
  if (root.watched.load(std::memory_order_relaxed)) DetachFrom(root);
}

// Before an array of so many bytes is made: settles the selections that alone keep a large buffer
// alive. A small step looks for them only if much may be kept.
extern std::atomic<int64_t> large_source_bytes;
void SettleOrphans(const Connection& connection);
inline void FreeOrphans(const Connection& connection, int64_t bytes) {
  constexpr int64_t kSmallStepBytes = 16 << 10;
  constexpr int64_t kWorthASmallStep = 16 << 20;
  const int64_t kept = large_source_bytes.load(std::memory_order_relaxed);
  if (kept > (bytes > kSmallStepBytes ? 0 : kWorthASmallStep)) SettleOrphans(connection);
}

}  // namespace arrayd::client
