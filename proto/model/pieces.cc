#include "proto/model/pieces.h"

#include <algorithm>

namespace arrayd::model {

Layout AsRowMajor(Layout layout, Order order) {
  if (order == Order::kFortran) {
    std::ranges::reverse(layout.shape);
    std::ranges::reverse(layout.strides);
  }
  return layout;
}

Layout PieceAt(const Layout& layout, int64_t first, int64_t most) {
  Layout piece = layout;
  // From the innermost axis out: whole ones, then part of one, and then one index of each.
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    const int64_t extent = layout.shape[axis];
    const int64_t index = first % extent;
    first /= extent;
    piece.offset += index * layout.strides[axis];
    piece.shape[axis] = std::min(extent - index, most);
    most = piece.shape[axis] == extent ? most / extent : 1;
  }
  return piece;
}

}  // namespace arrayd::model
