#include "client/src/ops/blank.h"

#include <algorithm>

#include "arrayd/functions.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/places.h"
#include "client/src/transport/connection.h"

namespace arrayd::client {
namespace {

// Computed from an empty view of each piece, at the cost of a pass over the result.
Array DerivedFrom(std::span<const Array> pieces, int64_t size, DType dtype) {
  Array nothing;
  for (const Array& piece : pieces) {
    const Array none =
        ViewOf(piece, {.dtype = ToModel(piece.dtype()), .shape = {0}, .strides = {0}});
    nothing = nothing.valid() ? logical_or(nothing, none) : none;
  }
  return nothing.any().broadcast_to(size).astype(dtype);
}

}  // namespace

Array Blank(std::span<const Array> pieces, model::Layout layout) {
  const auto dtype = static_cast<DType>(layout.dtype);
  const Array* leading = &pieces.front();
  for (const Array& piece : pieces) leading = &Leading(*leading, piece);
  // A write passes on no pool, and no error unless it has elements.
  const bool writes_suffice = !Access::State("empty", *leading)->connection->has_pools() &&
                              std::ranges::all_of(pieces, &Array::size);
  const Array flat = writes_suffice ? SessionBeside(*leading).empty(layout.size(), dtype)
                                    : DerivedFrom(pieces, layout.size(), dtype);
  return ViewOf(flat, std::move(layout));
}

}  // namespace arrayd::client
