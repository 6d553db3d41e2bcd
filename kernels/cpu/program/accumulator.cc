#include "kernels/cpu/program/accumulator.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/runtime/tiling.h"
#include "proto/scalar/types.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kFlushBytes = 2048;
// From this length a row's extreme is quicker to find in any order.
constexpr int64_t kLongRow = 4 * kBlock;
// Fewer searches side by side than this leave vectors mostly empty.
constexpr int64_t kFewSearches = 16;

}  // namespace

PairwiseTree::PairwiseTree(const Schedule::Folding& fold, int64_t max_points, int64_t max_width,
                           Scratch& scratch)
    : loops_(fold.pairs),
      scratch_(scratch),
      size_(fold.value_size),
      max_points_(max_points),
      // A level holds less than kFlushBytes or one item when half of a full level joins it.
      level_bytes_(2 * kFlushBytes + (max_points + 4 * max_width) * size_),
      row_buffers_{scratch.Take(max_points * size_), scratch.Take(max_points * size_)},
      roots_(scratch.Take(max_points / kLongRow * size_)) {
  if (fold.range != nullptr) range_.emplace(*fold.range, max_width, scratch);
}

void PairwiseTree::AlongRows(std::byte* out, const std::byte* in, int64_t rows, int64_t length) {
  loops_.along_rows(out, in, rows, length);
  if (range_) range_->MendAlongRows(out, in, rows, length);
}

void PairwiseTree::AcrossRows(std::byte* out, const std::byte* first, const std::byte* second,
                              int64_t pairs) {
  loops_.across_rows(out, first, second, pairs, width_);
  if (range_) range_->MendAcrossRows(out, first, second, pairs);
}

bool PairwiseTree::AlongRuns(std::byte* out, const std::byte* in, int64_t count) const {
  loops_.along_runs(out, in, count);
  return !range_ || !ProductRange::WasLeft();
}

void PairwiseTree::Start(int64_t width) {
  width_ = width;
  item_bytes_ = width * size_;
  flush_count_ = std::max<int64_t>(2, kFlushBytes / item_bytes_);
  added_ = 0;
  top_ = -1;
  EndOf(0);
  if (range_) range_->Start(width);
}

std::byte* PairwiseTree::EndOf(int level) {
  while (top_ < level) {
    if (++top_ == allocated_) levels_[allocated_++].data = scratch_.Take(level_bytes_);
    levels_[top_].count = 0;
  }
  return levels_[level].data + levels_[level].count * item_bytes_;
}

void PairwiseTree::PairInto(int level, const std::byte* items, int64_t pairs) {
  if (pairs == 0) return;
  if (width_ == 1) {
    AlongRows(EndOf(level), items, 1, 2 * pairs);
  } else {
    AcrossRows(EndOf(level), items, items + item_bytes_, pairs);
  }
  levels_[level].count += pairs;
}

void PairwiseTree::Flush(int level) {
  const auto [data, count] = levels_[level];
  PairInto(level + 1, data, count / 2);
  levels_[level].count = count % 2;
  if (count % 2 != 0 && count > 1) std::memcpy(data, data + (count - 1) * item_bytes_, item_bytes_);
}

bool PairwiseTree::FillsRuns(int64_t count) const {
  return loops_.along_runs != nullptr && count >> 2 * loops_.run_levels > 0;
}

int64_t PairwiseTree::AddRuns(const std::byte* items, int64_t count) {
  if (width_ != 1 || !FillsRuns(count)) return 0;
  const int level = loops_.run_levels;
  std::byte* const end = EndOf(level);
  for (int below = 0; below < level; ++below) {
    if (levels_[below].count > 0) return 0;
  }
  const int64_t runs = count >> level;
  if (!AlongRuns(end, items, runs)) return 0;
  levels_[level].count += runs;
  FlushFrom(level);
  return runs << level;
}

void PairwiseTree::FlushFrom(int level) {
  for (; level <= top_ && levels_[level].count >= flush_count_; ++level) Flush(level);
}

void PairwiseTree::Add(const std::byte* items, int64_t count) {
  if (item_bytes_ >= kLineBytes) return AddSpaced(items, item_bytes_, count);
  AddInPairs(items, count);
}

void PairwiseTree::AddSpaced(const std::byte* items, int64_t stride, int64_t count) {
  constexpr int64_t kRun = 1 << kAcrossLevels;
  const bool has_runs = loops_.across_runs != nullptr && item_bytes_ >= kLineBytes;
  const int64_t most = max_points_ / width_;
  while (count > 0) {
    int64_t taken = stride == item_bytes_ ? std::min(count, most) : 1;
    if (has_runs && added_ % kRun == 0 && count >= kRun) {
      // All that waits below makes whole runs too.
      EndOf(kAcrossLevels);
      for (int level = 0; level < kAcrossLevels; ++level) Flush(level);
      const int64_t runs = std::min(count / kRun, DivideRoundingUp(most, kRun));
      loops_.across_runs(EndOf(kAcrossLevels), items, stride, runs, width_);
      levels_[kAcrossLevels].count += runs;
      FlushFrom(kAcrossLevels);
      taken = runs * kRun;
    } else {
      if (has_runs) taken = std::min(taken, kRun - added_ % kRun);
      AddInPairs(items, taken);
    }
    added_ += taken;
    items += taken * stride;
    count -= taken;
  }
}

void PairwiseTree::AddInPairs(const std::byte* items, int64_t count) {
  const int64_t taken = AddRuns(items, count);
  if (taken == count) return;
  items += taken * item_bytes_;
  count -= taken;
  Level& leaves = levels_[0];
  if (leaves.count == 1) {
    AcrossRows(EndOf(1), leaves.data, items, 1);
    ++levels_[1].count;
    items += item_bytes_;
    --count;
  }
  PairInto(1, items, count / 2);
  leaves.count = count % 2;
  if (leaves.count == 1) std::memcpy(leaves.data, items + (count - 1) * item_bytes_, item_bytes_);
  FlushFrom(1);
}

const std::byte* PairwiseTree::Finish() {
  for (int level = 0; level < top_ || levels_[level].count > 1; ++level) {
    Flush(level);
    if (levels_[level].count == 1) {
      std::memcpy(EndOf(level + 1), levels_[level].data, item_bytes_);
      ++levels_[level + 1].count;
    }
  }
  return levels_[top_].data;
}

const std::byte* PairwiseTree::FoldRows(const std::byte* values, int64_t rows, int64_t length) {
  if (range_) range_->Start(rows);
  if (loops_.in_any_order == nullptr || length < kLongRow) return FoldInPairs(values, rows, length);
  for (int64_t row = 0; row < rows; ++row, values += length * size_) {
    std::byte* const root = roots_ + row * size_;
    if (!loops_.in_any_order(root, values, length)) {
      std::memcpy(root, FoldInPairs(values, 1, length), size_);
    }
  }
  return roots_;
}

const std::byte* PairwiseTree::ColumnExtremes(const std::byte* values, int64_t rows,
                                              int64_t width) {
  for (int turn = 0; rows > 1; turn ^= 1) {
    const int64_t skipped = rows / 2;
    rows -= skipped;
    loops_.across_rows(row_buffers_[turn], values, values + skipped * width * size_, 1,
                       rows * width);
    values = row_buffers_[turn];
  }
  return values;
}

const std::byte* PairwiseTree::FoldInPairs(const std::byte* values, int64_t rows, int64_t length) {
  for (int turn = 0; length > 1; turn ^= 1) {
    if (FillsRuns(rows * length) && length % (1 << loops_.run_levels) == 0 &&
        AlongRuns(row_buffers_[turn], values, rows * length >> loops_.run_levels)) {
      length >>= loops_.run_levels;
    } else {
      AlongRows(row_buffers_[turn], values, rows, length);
      length -= length / 2;
    }
    values = row_buffers_[turn];
  }
  return values;
}

Accumulator::Accumulator(const Schedule::Folding& fold, int64_t max_points, int64_t max_width,
                         Scratch& scratch)
    : fold_(fold),
      tree_(fold, max_points, max_width, scratch),
      values_(scratch.Take(max_width * fold.value_size)) {
  if (fold.search) positions_ = scratch.TakeArray<int64_t>(max_width);
}

const std::byte* Accumulator::FoldRows(const std::byte* values, int64_t rows, int64_t length) {
  const std::byte* roots = tree_.FoldRows(values, rows, length);
  if (fold_.search) {
    fold_.search->locate(positions_, values, roots, rows, length);
    return reinterpret_cast<const std::byte*>(positions_);
  }
  return Settled(roots, rows);
}

const std::byte* Accumulator::Settled(const std::byte* roots, int64_t count) {
  fold_.pairs.settle(values_, roots, count);
  if (auto& range = tree_.range()) range->Restore(values_);
  return values_;
}

void Accumulator::Start(int64_t width, int64_t position) {
  width_ = width;
  next_position_ = position;
  has_best_ = false;
  if (!fold_.search) tree_.Start(width);
}

void Accumulator::Challenge(const std::byte* item) {
  if (has_best_) return fold_.search->challenge(values_, positions_, item, kUnknown, 1, width_);
  std::memcpy(values_, item, width_ * fold_.value_size);
  std::fill_n(positions_, width_, kUnknown);
  has_best_ = true;
}

bool Accumulator::AnyWouldWin(const std::byte* items, int64_t count) {
  std::array<std::byte, kFewSearches * sizeof(scalar::Complex128)> best;
  std::array<int64_t, kFewSearches> won{};
  std::memcpy(best.data(), values_, width_ * fold_.value_size);
  const std::byte* extremes = tree_.ColumnExtremes(items, count, width_);
  fold_.search->challenge(best.data(), won.data(), extremes, 1, 1, width_);
  return std::ranges::count(won, 1) > 0;
}

void Accumulator::Add(const std::byte* items, int64_t count) {
  // An extreme depends on the order of its items, but not on how they are grouped.
  if (!fold_.search && fold_.pairs.in_any_order != nullptr && width_ == 1) {
    return tree_.Add(tree_.FoldRows(items, 1, count), 1);
  }
  if (!fold_.search) return tree_.Add(items, count);
  if (width_ == 1) {
    // Most runs hold no new extreme, and are not searched for it.
    Challenge(tree_.FoldRows(items, 1, count));
    if (positions_[0] == kUnknown) {
      fold_.search->locate(positions_, items, values_, 1, count);
      positions_[0] += next_position_;
    }
  } else if (!has_best_ || width_ >= kFewSearches || AnyWouldWin(items, count)) {
    if (!has_best_) {
      Challenge(items);
      std::fill_n(positions_, width_, next_position_);
    }
    fold_.search->challenge(values_, positions_, items, next_position_, count, width_);
  }
  next_position_ += count;
}

const std::byte* Accumulator::Finish() {
  if (fold_.search) return reinterpret_cast<const std::byte*>(positions_);
  return Settled(tree_.Finish(), width_);
}

int64_t Accumulator::PieceBytes(const Schedule::Folding& fold, int64_t width) {
  // Positions or exponents follow the values.
  return width *
         (fold.value_size + (fold.search || fold.range != nullptr ? int64_t{sizeof(int64_t)} : 0));
}

void Accumulator::SavePiece(std::byte* piece) {
  const int64_t bytes = width_ * fold_.value_size;
  std::memcpy(piece, fold_.search ? values_ : tree_.Finish(), bytes);
  if (fold_.search) std::memcpy(piece + bytes, positions_, width_ * sizeof(int64_t));
  if (auto& range = tree_.range()) range->Save(piece + bytes);
}

void Accumulator::AddPiece(const std::byte* piece) {
  if (auto& range = tree_.range()) range->Add(piece + width_ * fold_.value_size);
  if (!fold_.search) return tree_.Add(piece, 1);
  Challenge(piece);
  const std::byte* positions = piece + width_ * fold_.value_size;
  for (int64_t i = 0; i < width_; ++i) {
    if (positions_[i] == kUnknown) {
      std::memcpy(&positions_[i], positions + i * sizeof(int64_t), sizeof(int64_t));
    }
  }
}

}  // namespace arrayd::kernels::cpu
