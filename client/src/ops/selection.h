#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "arrayd/array.h"
#include "proto/model/op_table.h"

// The steps that subscripts share with take, put and nonzero.
namespace arrayd::client {

// Integers that index one axis.
struct Picker {
  Array positions;
  // What the user calls that axis, for the error that a position out of range gives.
  int user_axis = 0;
};
using Pickers = std::vector<Picker>;

// `source[pickers...]` and `target[pickers...] = values`, along the leading axes. With
// `combining`, that op of each element and its value is written.
Array Gather(std::string_view caller, const Array& source, const Pickers& pickers);
ARRAYD_WRITES void Scatter(std::string_view caller, const Array& target, const Pickers& pickers,
                           const Operand& values,
                           std::optional<model::Op> combining = std::nullopt);

// The elements that a subscript picks, in the terms of those two.
struct PickedElements {
  Array view;
  Pickers pickers;  // None if `view` is those elements.
  Array values;     // One for each element, if any were given.
};
PickedElements ElementsAt(std::string_view caller, const Array& array,
                          std::span<const Index> indices, const Array& values);

// The positions, in C order, of the nonzero elements. Waits for their count.
Array FlatNonzero(const Array& mask);

// `source[mask]`, for a source of the mask's shape. Without the count, it waits for that.
Array Compressed(const Array& source, const Array& mask);
Array Compressed(const Array& source, const Array& mask, int64_t count);

// `source[mask].sum()`, or without a source the mask's count. Neither waits.
Array MaskedSum(const Array& mask, const Array& source = {});
// Waits.
int64_t CountOfTrue(const Array& mask);

// Turns positions in C order, which are in range, into positions along each axis of `shape`.
Pickers Unravel(const Array& flat, const Shape& shape);

// Moves `count` axes that start at `from` so that they start at `to`.
Array MoveAxes(const Array& array, int from, int count, int to);

}  // namespace arrayd::client
