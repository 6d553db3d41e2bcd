#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "proto/model/dtype.h"

namespace arrayd::model {

inline constexpr int kMaxRank = 32;

using Dims = absl::InlinedVector<int64_t, 5>;
using Axes = absl::InlinedVector<int, 6>;

// NumPy's memory orders "C", "F", "K" and "A". The values are the wire's.
enum class Order : uint8_t { kC = 1, kFortran, kKeep, kAny };

// Where an array's elements lie in its buffer. Strides and offset count bytes.
struct Layout {
  DType dtype = DType::kFloat64;
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const {
    int64_t count = 1;
    for (int64_t extent : shape) count *= extent;
    return count;
  }
  int64_t bytes() const { return size() * SizeOf(dtype); }

  bool operator==(const Layout&) const = default;
};

// Defined for every stride, since one on an axis of length 1 may be INT64_MIN.
constexpr uint64_t Magnitude(int64_t stride) {
  return stride < 0 ? -static_cast<uint64_t>(stride) : static_cast<uint64_t>(stride);
}

// "[8,3]". Entries beyond kMaxRank are elided.
std::string ToString(const Dims& dims);

// Refuses too high a rank, a negative extent, and a shape whose nonzero extents times the size of
// `dtype` overflow. Nothing computed from a shape that passed can overflow.
absl::Status CheckShape(const Dims& shape, DType dtype);

// Refuses a bad shape, a misaligned offset or stride, and any element outside the buffer. In a
// layout that passed, |stride| <= buffer_bytes on every axis longer than 1 unless it is empty.
absl::Status CheckLayout(const Layout& layout, int64_t buffer_bytes);

// A checked layout that fills a buffer of bytes() from offset 0. Only kFortran differs from kC.
// As in NumPy, an empty array's strides are all 0.
absl::StatusOr<Layout> DenseLayout(DType dtype, const Dims& shape, Order order = Order::kC);

// The same, with the axes nested as `outer_to_inner` lists them.
absl::StatusOr<Layout> DenseLayout(DType dtype, const Dims& shape, const Axes& outer_to_inner);

// DenseLayout for the dtype and shape that `layout` already has, which saves copying them.
absl::Status MakeDense(Layout& layout, Order order);
absl::Status MakeDense(Layout& layout, const Axes& outer_to_inner);

// NumPy's flags: axes of length 1 do not count, and an empty array is both.
bool IsCContiguous(const Layout& layout);
bool IsFortranContiguous(const Layout& layout);

// What kAny means for `layout`. Any other order is returned as it is.
Order ResolveAny(Order order, const Layout& layout);

// The axes from outermost to innermost, as NumPy's iterator nests them for order "K". Each of
// `strides` has `shape`'s rank; a zero stride, or an axis of length 1, has no say.
Axes MemoryOrder(const Dims& shape, std::span<const Dims* const> strides);

// Counts a negative axis from the end. An axis error if it is out of range.
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank);

// Whether NumPy's broadcasting stretches `from` to exactly `to`.
bool BroadcastsTo(std::span<const int64_t> from, std::span<const int64_t> to);

absl::StatusOr<Dims> BroadcastShapes(const Dims& a, const Dims& b);

// The strides that read `layout` as an array of `shape`: 0 on every axis that is new or of length
// 1 in `layout`. Requires that it broadcasts to `shape` once leading axes of length 1 are dropped.
Dims BroadcastStrides(const Layout& layout, const Dims& shape);

}  // namespace arrayd::model
