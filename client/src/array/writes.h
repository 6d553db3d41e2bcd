#pragma once

#include <optional>
#include <span>

#include "arrayd/array.h"
#include "client/src/array/access.h"

// How the library writes. A failed write to a caller's array changes nothing, but one to a result
// that is being made must spoil it for good, or it would later read as whatever it held before.
// So that no function can overlook the difference, most of the library cannot compile a call of
// `copy_from`, `assign`, `+=` or anything else that is marked ARRAYD_WRITES.
namespace arrayd::client {

// A new array that the library makes by writing to it. While the draft lives, every write to its
// buffer, through any view, is a step in making it.
class Draft {
 public:
  // Nothing else may name the buffer of `fresh` yet.
  explicit Draft(const Array& fresh);
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const Array& array() const { return array_; }

  // `copy_from` and `set`, for a view of the array.
  void Write(const Array& part, const Operand& source) const;
  void Upload(const Array& part, std::span<const std::byte> source) const;
  void Put(const Array& positions, const Operand& values) const;

 private:
  const Array& Own(const Array& part) const;

  Array array_;
};

// Copies `result` to the caller's `out` in one write, and returns that. Without a valid `out`,
// returns the result.
Array Deliver(const Array& result, const Array& out);

// Sends `operation` as a write to `target`, on the current stream unless another is given.
void SendWrite(const ArrayState& target, model::Operation& operation,
               std::optional<model::Handle> stream = std::nullopt);

// These note on a copy which elements of `base` it stands for, without keeping anything alive.
Array PickedFrom(const Array& base, std::span<const Index> indices, Array copy);
Array ReshapedFrom(const Array& base, Order order, Array copy);

// Whether a write to `temporary` would be lost unless it is passed on by WriteBack.
bool StandsForAnother(const Array& temporary);
// For a reshaped copy, `values` is an array of its shape.
void WriteBack(const Array& temporary, const Operand& values);

}  // namespace arrayd::client
