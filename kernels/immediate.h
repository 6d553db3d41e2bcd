#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/routine.h"
#include "proto/model/op_table.h"

namespace arrayd::kernels {

// The most that any operand of immediate work may have, in any dtype that it passes through.
inline constexpr int64_t kMaxImmediateBytes = 16 << 10;

// A matrix of elements in the host's memory. Strides count bytes, and may be zero in an input.
struct Patch {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
  model::DType dtype;
  // So many bytes from `data` on may be read from an input, or overwritten in an output, even if
  // they hold none of its elements.
  int64_t room;
};

// out = op(in...), or without an op a copy that may cast.
struct PatchMap {
  std::optional<model::Op> op;
  std::array<model::DType, model::kMaxArity> loop;  // What each input is cast to for the op.
  int64_t rows;
  int64_t columns;
  std::array<Patch, model::kMaxArity> in;
  Patch out;
  bool overlaps;  // Whether `out` may share memory with an input that is laid out differently.
};

// Work so small that queueing it would cost more than doing it. It runs in the call, with the bits
// that a stream would give, on memory that no queued work uses. One thread at a time.
//
// A method that returns false has done nothing, and the work needs a stream.
class Immediate {
 public:
  virtual ~Immediate() = default;

  virtual bool Map(const PatchMap& map) = 0;
  // Casts the one input of `map` to its loop's dtype, cuts it into equal runs in row-major order,
  // and folds each into an element of the dense `out`.
  virtual bool Fold(ir::Fold fold, const PatchMap& map, int64_t runs) = 0;
  virtual bool Multiply(const Matmul& matmul) = 0;
  virtual bool Run(const Routine& routine) = 0;
  // The share is charged every few microseconds of work. This charges it for the rest.
  virtual void Settle() = 0;

  // All that the share has been charged for, or is still to be.
  uint64_t picoseconds() const { return picoseconds_; }

 protected:
  uint64_t picoseconds_ = 0;
};

}  // namespace arrayd::kernels
