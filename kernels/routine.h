#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>

#include "kernels/arguments.h"
#include "kernels/work/bound.h"
#include "kernels/work/factorize.h"
#include "kernels/work/fourier.h"
#include "kernels/work/reduce_segments.h"
#include "kernels/work/top_k.h"
#include "kernels/work/user_kernel.h"
#include "proto/model/operation.h"

// Work that no Program can express. Each runs over stored operands, has at least one element to
// write, and writes to memory that overlaps nothing it reads.
namespace arrayd::kernels {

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

// indexed[offsets[i]] = op(indexed[offsets[i]], listed[i]), for every i. The order of combining
// depends on the offsets and the sizes alone.
struct Combine : Scatter {
  model::Op op = model::Op::kAdd;  // Passes model::CheckCombining.
};

// The running fold along the middle axis of a dense [outer, length, inner] array, into another. The
// fold is kSum to kMax, and the dtype is no half. The order of combining depends on the three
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

// The sum of the elements of `source` at the mask's nonzero bytes, with the bits that a fold of
// their list would have. Without a source, the int64 number of those bytes.
struct MaskedSum {
  const std::byte* mask = nullptr;  // Must hold still.
  int64_t length = 1;
  model::DType dtype = model::DType::kInt64;  // Of at least four bytes.
  const std::byte* source = nullptr;
  int64_t stride = 0;  // In bytes; any value.
  std::byte* target = nullptr;
};

inline MaskedSum Bind(const model::action::MaskedSum& /*action*/, Bounds in, Bounds out) {
  return {in[0].data,
          in[0].layout->size(),
          out[0].layout->dtype,
          in.size() > 1 ? in[1].data : nullptr,
          in.back().layout->strides[0],
          out[0].data};
}

// c = a @ b for each point of `batch`, in any dtype: halves accumulate in float32, integers wrap,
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
  // Each element of the matrix is multiplied by this, and rounded, before it meets the vector. It
  // is 1 unless the product MayScale and the device `scales_products`.
  double scale = 1;
  // How the factors are stored. In a product of float32, either may hold halves.
  model::DType a_dtype = dtype;
  model::DType b_dtype = dtype;

  // Whether it is one large matrix of floats, with dense rows or columns, and a vector.
  bool MayScale() const {
    constexpr int64_t kLeastElements = 1 << 16;
    if (dtype != model::DType::kFloat32 && dtype != model::DType::kFloat64) return false;
    if (!batch.empty() || depth == 1 || (rows == 1) == (columns == 1)) return false;
    const model::Dims& strides = (rows > 1 ? a : b).strides;
    const int64_t size = model::SizeOf(rows > 1 ? a_dtype : b_dtype);
    return rows * columns >= kLeastElements / depth &&
           (strides[0] == size) != (strides[1] == size) &&
           std::min(model::Magnitude(strides[0]), model::Magnitude(strides[1])) ==
               uint64_t{1} * size;
  }
};

inline Matmul Bind(const model::action::Matmul& /*action*/, Bounds in, Bounds out) {
  using Action = model::action::Matmul;
  const model::Layout& a = *in[0].layout;
  const model::Layout& b = *in[1].layout;
  Matmul product{.dtype = a.dtype == b.dtype ? a.dtype : Promote(a.dtype, b.dtype),
                 .rows = a.shape[a.rank() - 2],
                 .depth = a.shape.back(),
                 .columns = b.shape.back(),
                 .a = {in[0].data, a.strides},
                 .b = {in[1].data, b.strides},
                 .c = out[0].data,
                 .a_dtype = a.dtype,
                 .b_dtype = b.dtype};
  if (a.rank() > 2 || b.rank() > 2) {
    product.batch = *Action::Batch(a, b);
    product.a.strides = model::BroadcastStrides(a, Action::Stacked(product.batch, a));
    product.b.strides = model::BroadcastStrides(b, Action::Stacked(product.batch, b));
  }
  return product;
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

// For each row of a dense [rows, length] array, the elements that a sort would put at `count`
// ranks. Each comes out as the one element that stands for all that sort equal to it.
struct Select {
  enum class Output : uint8_t {
    kRanked,  // [rows, count].
    // [rows, length]: the row in groups, of what is less than the least of those elements, what
    // equals it, and so on. A group keeps its order.
    kElements,
    kPositions,  // The same, with each element's int64 position in its row.
  };

  model::DType dtype = model::DType::kInt64;  // Real, of four or eight bytes.
  int64_t rows = 1;
  int64_t length = 1;
  const std::byte* source = nullptr;  // Must hold still.
  // Dense int64 values, in any order. One outside a row means its nearer end.
  const std::byte* ranks = nullptr;
  int64_t count = 1;  // At most model::action::Select::kMaxRanks.
  bool ranks_for_each_row = false;
  Output output = Output::kRanked;
  std::byte* target = nullptr;
};

inline Select Bind(const model::action::Select& action, Bounds in, Bounds out) {
  using enum Select::Output;
  const model::Layout& rows = *in[0].layout;
  const int64_t length = rows.shape.back();
  return {.dtype = rows.dtype,
          .rows = rows.size() / length,
          .length = length,
          .source = in[0].data,
          .ranks = in[1].data,
          .count = in[1].layout->shape.back(),
          .ranks_for_each_row = in[1].layout->rank() > 1,
          .output = !action.partitions ? kRanked
                    : action.positions ? kPositions
                                       : kElements,
          .target = out[0].data};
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

// A Bincount of the bins in which `count` dense real elements lie, between `bins` + 1 dense edges.
// A bin holds its left edge, and the last holds both. If the edges do not rise, the bins are
// arbitrary.
struct Histogram {
  model::DType dtype = model::DType::kFloat64;
  const std::byte* elements = nullptr;
  const std::byte* edges = nullptr;
  Bincount counting;  // Without indices.
};

inline Histogram Bind(const model::action::Histogram& /*action*/, Bounds in, Bounds out) {
  return {in[0].layout->dtype,
          in[0].data,
          in[1].data,
          {nullptr, in.size() > 2 ? in[2].data : nullptr, in[0].layout->size(),
           out[0].layout->size(), out[0].data}};
}

using Routine = std::variant<Gather, Scatter, Scan, Nonzero, Compress, MaskedSum, Matmul, Sort,
                             Select, Search, Bincount, Histogram, Fourier, Factorize, Combine,
                             ReduceSegments, TopK, UserKernel>;

}  // namespace arrayd::kernels
