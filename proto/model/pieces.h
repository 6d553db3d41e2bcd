#pragma once

#include <cstdint>

#include "proto/model/layout.h"

// Taking an array's elements a piece at a time, in the order in which they lie when packed.
namespace arrayd::model {

// The layout whose row-major order is `order` of `layout`. Only kFortran differs from kC.
Layout AsRowMajor(Layout layout, Order order);

// The longest run of at most `most` elements, from row-major position `first` on, that one layout
// describes. `most` is positive, and `first` is within the array.
Layout PieceAt(const Layout& layout, int64_t first, int64_t most);

}  // namespace arrayd::model
