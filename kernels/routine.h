#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>

#include "kernels/arguments.h"
#include "proto/model/operation.h"

// Work that no Program can express. Each runs over stored operands, has at least one element to
// write, and writes to memory that overlaps nothing it reads.
namespace arrayd::kernels {

// An operand as its routine needs it, or a result. Each Bind makes a routine's work out of these.
struct Bound {
  std::byte* data = nullptr;
  const model::Layout* layout = nullptr;
};
using Bounds = std::span<const Bound>;

// Rows picked by offset from a strided array, and as many rows side by side in another.
struct IndexedRows {
  model::DType dtype = model::DType::kBool;  // Elements are moved as they are.
  // `count` int64 values on the device, dense, one for each row.
  const std::byte* offsets = nullptr;  // Must hold still, unlike operands that a client maps.
  int64_t count = 0;
  model::Dims row_shape;
  // Row i starts at data + offsets[i] * unit. It has a stride for each axis of a row.
  Operand indexed;
  // Its first stride steps from one row to the next, and the others are a row's. Any may be zero in
  // an operand that is read.
  Operand listed;
  int64_t unit = 1;  // In bytes, of either sign. With a row's stride, row numbers serve as offsets.
  // If positive, the offsets number so many rows: a negative one counts from the end, and one out
  // of range means the last. If zero, the caller has checked them.
  int64_t extent = 0;
};

// listed[i] = indexed[offsets[i]].
struct Gather : IndexedRows {};

// indexed[offsets[i]] = listed[i]. Among equal offsets the last wins; others' rows do not overlap.
struct Scatter : IndexedRows {
  // Null, or a byte on the device. Unless that is zero, nothing is written.
  const std::byte* veto = nullptr;
};

// The running fold along the middle axis of a dense [outer, length, inner] array, into another. The
// fold is kSum to kMax, and the dtype is not float16. The order of combining depends on the three
// sizes alone.
struct Scan {
  Fold fold = Fold::kSum;
  model::DType dtype = model::DType::kInt64;
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  const std::byte* source = nullptr;
  std::byte* target = nullptr;
};

inline Scan Bind(const model::action::Accumulate& action, Bounds in, Bounds out) {
  const model::Layout& layout = *out[0].layout;
  const int axis = *model::NormalizeAxis(action.axis, layout.rank());
  Scan scan{.fold = ir::FoldOf(action.op),
            .dtype = layout.dtype,
            .length = layout.shape[axis],
            .source = in[0].data,
            .target = out[0].data};
  for (int i = 0; i < axis; ++i) scan.outer *= layout.shape[i];
  scan.inner = layout.size() / scan.outer / scan.length;
  return scan;
}

// A dense list with an entry for each of the first `count` nonzero bytes among `length`, which is
// positive. If there are fewer, the remaining entries are 0.
struct MaskedList {
  const std::byte* mask = nullptr;  // Must hold still.
  int64_t length = 0;
  std::byte* entries = nullptr;
  int64_t count = 0;
};

// An entry is the byte's int64 position.
struct Nonzero : MaskedList {};

inline Nonzero Bind(const model::action::Nonzero& action, Bounds in, Bounds out) {
  return {{in[0].data, in[0].layout->size(), out[0].data, action.count}};
}

// An entry is the element of `source` at the byte's position.
struct Compress : MaskedList {
  model::DType dtype = model::DType::kBool;  // Elements are moved as they are.
  const std::byte* source = nullptr;
  int64_t stride = 0;  // In bytes; any value.
};

inline Compress Bind(const model::action::Compress& action, Bounds in, Bounds out) {
  const model::Layout& source = *in[0].layout;
  return {{in[1].data, source.size(), out[0].data, action.count},
          source.dtype,
          in[0].data,
          source.strides[0]};
}

// c = a @ b for each point of `batch`, in any dtype: float16 accumulates in float32, integers wrap,
// and bool is an `or` of `and`s. Every size is positive.
struct Matmul {
  model::DType dtype = model::DType::kFloat32;
  model::Dims batch;
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  // Strides for the batch's axes, then for [rows, depth] and for [depth, columns]; any values.
  Operand a;
  Operand b;
  std::byte* c = nullptr;  // Dense and row-major: [batch..., rows, columns].
};

inline Matmul Bind(const model::action::Matmul& /*action*/, Bounds in, Bounds out) {
  using Action = model::action::Matmul;
  const model::Layout& a = *in[0].layout;
  const model::Layout& b = *in[1].layout;
  const model::Dims batch = *Action::Batch(a, b);
  return {.dtype = a.dtype,
          .batch = batch,
          .rows = a.shape[a.rank() - 2],
          .depth = a.shape.back(),
          .columns = b.shape.back(),
          .a = {in[0].data, model::BroadcastStrides(a, Action::Stacked(batch, a))},
          .b = {in[1].data, model::BroadcastStrides(b, Action::Stacked(batch, b))},
          .c = out[0].data};
}

// Sorts each row of a dense [rows, length] array of any dtype, by scalar::SortsBefore or its
// reverse. It is stable either way: equal elements, such as 0.0 and -0.0, keep their order.
struct Sort {
  model::DType dtype = model::DType::kInt64;
  int64_t rows = 1;
  int64_t length = 1;
  bool descending = false;
  // Whether `target` takes each element's int64 position in its row, instead of the element.
  bool positions = false;
  const std::byte* source = nullptr;  // Must hold still.
  std::byte* target = nullptr;
};

inline Sort Bind(const model::action::Sort& action, Bounds in, Bounds out) {
  const model::Layout& rows = *in[0].layout;
  const int64_t length = rows.shape.back();
  return {rows.dtype,       rows.size() / length, length,     action.descending,
          action.positions, in[0].data,           out[0].data};
}

// For each of `count` keys, the int64 number of the `length` elements of `sorted` that sort before
// it, or with `right` not after it. Both are dense, and `length` is positive. If `sorted` is not,
// each answer still lies in [0, length].
struct Search {
  model::DType dtype = model::DType::kInt64;
  bool right = false;
  const std::byte* sorted = nullptr;
  int64_t length = 1;
  const std::byte* keys = nullptr;
  int64_t count = 1;
  std::byte* target = nullptr;
};

inline Search Bind(const model::action::Search& action, Bounds in, Bounds out) {
  return {in[0].layout->dtype, action.right,         in[0].data, in[0].layout->size(),
          in[1].data,          in[1].layout->size(), out[0].data};
}

// For each of `bins` bins, the int64 number of the `count` dense int64 indices that name it, or the
// float64 sum of their dense float64 weights. `count` is positive. An index outside the bins is
// ignored. The order of adding depends on the indices and the sizes alone.
struct Bincount {
  const std::byte* indices = nullptr;  // Must hold still.
  const std::byte* weights = nullptr;  // Or null.
  int64_t count = 1;
  int64_t bins = 1;
  std::byte* target = nullptr;
};

inline Bincount Bind(const model::action::Bincount& action, Bounds in, Bounds out) {
  return {in[0].data, in.size() > 1 ? in[1].data : nullptr, in[0].layout->size(), action.bins,
          out[0].data};
}

using Routine =
    std::variant<Gather, Scatter, Scan, Nonzero, Compress, Matmul, Sort, Search, Bincount>;

}  // namespace arrayd::kernels
