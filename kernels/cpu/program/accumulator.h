#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/cpu/program/product_range.h"
#include "kernels/cpu/program/schedule.h"
#include "kernels/cpu/runtime/scratch.h"

// Every fold is one tree over row-major positions: neighbours 2i and 2i + 1 are combined, an odd
// last element is carried over, and the same is done to the results until one is left. Nothing else
// shapes the tree, so any traversal, tile size, thread count and SIMD target gives the same bits.
namespace arrayd::kernels::cpu {

// Folds a stream of items, each a row of `width` elements, column by column.
class PairwiseTree {
 public:
  // No call passes more than `max_points` elements, and no item is wider than `max_width`.
  PairwiseTree(const Schedule::Folding& fold, int64_t max_points, int64_t max_width,
               Scratch& scratch);

  void Start(int64_t width);
  void Add(const std::byte* items, int64_t count);
  // Any number of items that are `stride` bytes apart.
  void AddSpaced(const std::byte* items, int64_t stride, int64_t count);
  // The root, once at least one item has been added.
  const std::byte* Finish();

  // Apart from the stream: the root of each dense row, valid until the next call.
  const std::byte* FoldRows(const std::byte* values, int64_t rows, int64_t length);
  // For an extreme, that of each column of dense rows, or one equal to it. Valid until the next
  // call.
  const std::byte* ColumnExtremes(const std::byte* values, int64_t rows, int64_t width);

  // For a product of floats, what its roots still have to be scaled by.
  std::optional<ProductRange>& range() { return range_; }

 private:
  // Level k holds roots of 2^k items that wait for a neighbour, or for enough to fill vectors.
  struct Level {
    std::byte* data;
    int64_t count;
  };

  // The loops of PairLoops, kept within range. The last fails where a product has left it.
  void AlongRows(std::byte* out, const std::byte* in, int64_t rows, int64_t length);
  void AcrossRows(std::byte* out, const std::byte* first, const std::byte* second, int64_t pairs);
  bool AlongRuns(std::byte* out, const std::byte* in, int64_t count) const;

  const std::byte* FoldInPairs(const std::byte* values, int64_t rows, int64_t length);
  bool FillsRuns(int64_t count) const;
  // Takes the whole runs among single items straight to their level, if nothing waits below it.
  // Returns how many items that was.
  int64_t AddRuns(const std::byte* items, int64_t count);
  void AddInPairs(const std::byte* items, int64_t count);
  std::byte* EndOf(int level);
  void PairInto(int level, const std::byte* items, int64_t pairs);
  void Flush(int level);
  void FlushFrom(int level);  // And on upwards, while the levels are full.

  const PairLoops& loops_;
  Scratch& scratch_;
  int size_;
  int64_t max_points_;
  int64_t level_bytes_;
  std::array<std::byte*, 2> row_buffers_;
  std::byte* roots_;
  int64_t width_ = 0;
  int64_t item_bytes_ = 0;
  int64_t flush_count_ = 0;
  int64_t added_ = 0;
  int allocated_ = 0;
  int top_ = 0;  // No higher level holds anything.
  std::array<Level, 64> levels_;
  std::optional<ProductRange> range_;
};

// Any fold, whole or in pieces. Results are valid until the next call.
class Accumulator {
 public:
  Accumulator(const Schedule::Folding& fold, int64_t max_points, int64_t max_width,
              Scratch& scratch);

  // The result of each dense row.
  const std::byte* FoldRows(const std::byte* values, int64_t rows, int64_t length);

  // Begins `width` folds side by side, whose first item is at `position`.
  void Start(int64_t width, int64_t position);
  void Add(const std::byte* items, int64_t count);
  // As PairwiseTree::AddSpaced. Not for a search.
  void AddSpaced(const std::byte* items, int64_t stride, int64_t count) {
    tree_.AddSpaced(items, stride, count);
  }
  const std::byte* Finish();

  // A piece is saved in place of Finish, and later added in order to a fold of pieces. All but the
  // last must have the same number of items, a power of two.
  static int64_t PieceBytes(const Schedule::Folding& fold, int64_t width);
  void SavePiece(std::byte* piece);
  void AddPiece(const std::byte* piece);

 private:
  const std::byte* Settled(const std::byte* roots, int64_t count);
  // Lets one item challenge the best so far, and leaves kUnknown as the position where it won.
  void Challenge(const std::byte* item);
  bool AnyWouldWin(const std::byte* items, int64_t count);

  static constexpr int64_t kUnknown = -1;

  const Schedule::Folding& fold_;
  PairwiseTree tree_;
  int64_t width_ = 0;
  // The results; for a search, the best values so far.
  std::byte* values_;
  // The rest is for a search.
  int64_t* positions_ = nullptr;
  int64_t next_position_ = 0;
  bool has_best_ = false;
};

}  // namespace arrayd::kernels::cpu
