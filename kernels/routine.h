#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>

#include "kernels/program.h"

// Work that no Program can express. Each runs over stored operands, has at least one element to
// write, and writes to memory that overlaps nothing it reads.
namespace arrayd::kernels {

// Rows picked by offset from a strided array, and as many rows side by side in another.
struct IndexedRows {
  model::DType dtype = model::DType::kBool;  // Elements are moved as they are.
  // `count` int64 byte offsets on the device, dense, one for each row. The caller has checked them.
  const std::byte* offsets = nullptr;
  int64_t count = 0;
  model::Dims row_shape;
  // Row i starts at data + offsets[i]. It has a stride for each axis of a row.
  Operand indexed;
  // Its first stride steps from one row to the next, and the others are a row's. Any may be zero in
  // an operand that is read.
  Operand listed;
};

// listed[i] = indexed[offsets[i]].
struct Gather : IndexedRows {};

// indexed[offsets[i]] = listed[i]. Among equal offsets the last wins; others' rows do not overlap.
struct Scatter : IndexedRows {};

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

// The ascending int64 positions of the first `count` nonzero bytes among `length`, which is
// positive. If there are fewer, the remaining positions are 0.
struct Nonzero {
  const std::byte* mask = nullptr;
  int64_t length = 0;
  std::byte* positions = nullptr;
  int64_t count = 0;
};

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

using Routine = std::variant<Gather, Scatter, Scan, Nonzero, Matmul>;

}  // namespace arrayd::kernels
