#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/arguments.h"
#include "proto/model/dtype.h"
#include "proto/model/op_table.h"

// The innermost loops. Each Find function answers for the best SIMD target of this processor.
namespace arrayd::kernels::cpu {

// Elementwise loops work on whole blocks of this many elements, so they have no tail code, and an
// element meets the same instructions wherever it lies.
inline constexpr int64_t kBlock = 64;

// The widest vector, and the size of a cache line. A loop that says it may overrun its output
// writes less than this beyond the end.
inline constexpr int64_t kLineBytes = 64;

// An input of a loop. A value that is the same at every point is one block, with a step of 0.
struct Source {
  std::byte* data;
  int64_t block_step;  // In bytes.
};

// Computes `count` elements, and may read and write the rest of the last block. `out` may be an
// input of the same element size. Inputs beyond the op's arity are ignored.
using Loop = void (*)(int64_t count, std::byte* out, const Source& a, const Source& b,
                      const Source& c);

// Each returns null for what it does not provide.
// Ops of a few instructions.
Loop FindVectorLoop(model::Op op, model::DType dtype);
// Real elementary functions.
Loop FindMathLoop(model::Op op, model::DType dtype);
// Divisions with a remainder, complex division and integer powers.
Loop FindDivisionLoop(model::Op op, model::DType dtype);
// Whatever the three above leave out on some target, an element at a time.
Loop FindScalarLoop(model::Op op, model::DType dtype);

// A step in a chain of float arithmetic, which holds its running result in the processor's
// registers.
struct Link {
  // With `x` for the link's value: kSubtract is held - x, and kSubtractFrom is x - held.
  enum class Kind : uint8_t {
    kLoad,
    kStore,
    kAdd,
    kAddTo,
    kSubtract,
    kSubtractFrom,
    kMultiply,
    kMultiplyInto,
    kDivide,
    kDivideInto,
    // The rest take no value.
    kSquare,
    kSqrt,
    kAbs,
    kNegative,
  };

  Kind kind;
  int value;  // An index into the sources.
};

// Computes elements `begin`, which starts a block, to `end` - 1, and may go on to the end of that
// block.
using ChainLoop = void (*)(std::span<const Link> links, const Source* sources, int64_t begin,
                           int64_t end);
// Null for the dtypes and targets that have no chains.
ChainLoop FindChainLoop(model::DType dtype);

// From a dtype to itself it is a copy, which turns each true byte of a bool into 1.
Loop FindCastLoop(model::DType from, model::DType to);

// A matrix of elements in memory. Strides count bytes.
struct Plane {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
};

// Loops that move elements of one size.
struct MoveLoops {
  void (*copy)(const Plane& to, const Plane& from, int64_t rows, int64_t columns);
  // Fills each row of a dense matrix with one element. May overrun.
  void (*spread)(std::byte* to, const std::byte* from, int64_t from_stride, int64_t rows,
                 int64_t columns);
  // Copies to dense rows, past the caches. Another thread sees them only after FinishStreaming.
  void (*stream)(const Plane& to, const Plane& from, int64_t rows, int64_t columns);
};
const MoveLoops& FindMoveLoops(int element_size);
void FinishStreaming();

inline constexpr int kAcrossLevels = 3;

// One level of a pairwise fold. Bools must be 0 or 1. Both may overrun `out`, which overlaps no
// input.
struct PairLoops {
  // In each of `rows` dense rows, combines elements 2i and 2i + 1 into element i of a row of
  // (length + 1) / 2. An odd last element is carried over.
  void (*along_rows)(std::byte* out, const std::byte* in, int64_t rows, int64_t length);
  // Combines row 2i of `first` and row 2i of `second` into row i, for i < pairs.
  void (*across_rows)(std::byte* out, const std::byte* first, const std::byte* second,
                      int64_t pairs, int64_t width);
  // Copies finished folds, and removes what the choice of instructions could have left in them.
  void (*settle)(std::byte* out, const std::byte* in, int64_t count);
  // Null but for the extremes of real dtypes. Folds a dense row of at least one block in any order,
  // and says whether every order gives that result, as it need not for a zero or a NaN.
  bool (*in_any_order)(std::byte* out, const std::byte* in, int64_t length);
  // Null but for sums of wide real numbers and products of floats. Does `run_levels` levels at
  // once: it folds each of `count` dense runs of 2^run_levels elements. There are at least that
  // many runs.
  void (*along_runs)(std::byte* out, const std::byte* in, int64_t count);
  int run_levels;
  // Null but for sums and extremes of wide real numbers. Does kAcrossLevels levels at once: it
  // folds each of `count` runs of rows, which are `stride` bytes apart and at least a cache line
  // wide.
  void (*across_runs)(std::byte* out, const std::byte* in, int64_t stride, int64_t count,
                      int64_t width);
};
// For kArgMin and kArgMax, those of kMin and kMax.
PairLoops FindPairLoops(Fold fold, model::DType dtype);

// For products of floats and complex numbers. The first two multiply the pairs that those of
// PairLoops do, but stay within range: they move powers of two to the exponent of each result.
struct ProductRangeLoops {
  void (*along_rows)(std::byte* out, const std::byte* in, int64_t rows, int64_t length,
                     int64_t* exponents);
  void (*across_rows)(std::byte* out, const std::byte* first, const std::byte* second,
                      int64_t pairs, int64_t width, int64_t* exponents);
  void (*unscale)(std::byte* values, const int64_t* exponents, int64_t count);
};
const ProductRangeLoops* FindProductRangeLoops(model::DType dtype);

// Loops of kArgMin and kArgMax. Bools must be 0 or 1.
struct SearchLoops {
  // For each dense row, the index of its first NaN or else of the first element equal to its
  // extreme.
  void (*locate)(int64_t* indices, const std::byte* in, const std::byte* extremes, int64_t rows,
                 int64_t length);
  // Lets each dense row in turn challenge `best`, column by column. The rows' positions count up
  // from `position`.
  void (*challenge)(std::byte* best, int64_t* best_positions, const std::byte* in, int64_t position,
                    int64_t rows, int64_t width);
};
SearchLoops FindSearchLoops(Fold fold, model::DType dtype);

// "AVX-512", "AVX2" or "baseline".
std::string_view SimdTargetName();

}  // namespace arrayd::kernels::cpu
