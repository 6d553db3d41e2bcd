#include "tests/proto/layouts.h"

#include <algorithm>
#include <numeric>

#include "proto/model/views.h"

namespace arrayd::model {

Layout Dense(DType dtype, const Dims& shape, Order order) {
  return DenseLayout(dtype, shape, order).value();
}

std::vector<int64_t> Addresses(const Layout& layout, Order order) {
  std::vector<int64_t> addresses(layout.size(), layout.offset);
  for (int64_t position = 0; position < layout.size(); ++position) {
    int64_t rest = position;
    for (int i = 0; i < layout.rank(); ++i) {
      const int axis = order == Order::kFortran ? i : layout.rank() - 1 - i;
      addresses[position] += rest % layout.shape[axis] * layout.strides[axis];
      rest /= layout.shape[axis];
    }
  }
  return addresses;
}

int64_t Between(std::mt19937& random, int64_t low, int64_t high) {
  return std::uniform_int_distribution<int64_t>(low, high)(random);
}

Layout RandomLayout(std::mt19937& random, DType dtype) {
  Layout layout{.dtype = dtype, .offset = Between(random, 0, 12) * AlignmentOf(dtype)};
  for (int64_t rank = Between(random, 0, 3); rank > 0; --rank) {
    layout.shape.push_back(Between(random, 1, 4));
    layout.strides.push_back(Between(random, -16, 16) * AlignmentOf(dtype));
    layout.offset -= std::min<int64_t>(layout.strides.back(), 0) * (layout.shape.back() - 1);
  }
  return layout;
}

Layout RandomView(std::mt19937& random, const Layout& layout) {
  std::vector<Index> indices;
  for (int64_t extent : layout.shape) {
    Slice slice;
    if (Between(random, 0, 1) == 1) {
      slice.start = Between(random, 0, extent - 1);
      slice.step = Between(random, 1, 3);
      if (Between(random, 0, 1) == 1) slice.step = -slice.step;
    }
    indices.emplace_back(slice);
  }
  Dims axes(layout.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (Between(random, 0, 1) == 1) std::ranges::shuffle(axes, random);
  return Transposed(Sliced(layout, indices).value(), axes).value();
}

void PrintTo(const Layout& layout, std::ostream* out) {
  *out << Name(layout.dtype) << ToString(layout.shape) << " strides " << ToString(layout.strides)
       << " offset " << layout.offset;
}

void PrintTo(DType dtype, std::ostream* out) { *out << Name(dtype); }

}  // namespace arrayd::model
