#pragma once

#include "kernels/cuda/skeleton/routine_parameters.h"

// What the host and the kernels that sort, search and count agree on.
namespace arrayd::kernels::cuda {

// A block sorts a tile at a time, in shared memory.
inline constexpr int kSortedPerThread = 8;
inline constexpr int kSortTile = kBlockThreads * kSortedPerThread;

inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;
static_assert(kDigits == kBlockThreads, "each thread keeps the counts of one digit");

// Up to this many bins, a block counts in shared memory first.
inline constexpr int kSharedBins = 4096;

// Adjusts the unsigned keys by which elements are sorted.
struct KeyRule {
  Field ceiling;  // Elements of type UInt64 above it count as equal to it.
  Field flip;     // The bits to invert in each word of a key.
};

// A task is a tile of whole rows.
struct ShortSortWork {
  TaskRange tasks;
  KeyRule rule;
  Field source;
  Field target;
  Field positions;  // Whether the target takes positions.
  Field length;
  Field tile_points;
  Field points;
};

// One pass of a radix sort, for both of its kernels. A task is a segment of a row.
struct RadixWork {
  TaskRange tasks;
  KeyRule rule;
  Field shift;  // Of the pass's digit within a key.
  Field length;
  Field segment_length;  // Whole tiles.
  Divider segments;
  // [rows, kDigits, segments]. Counting fills it, and scattering reads its running sums over the
  // segments, which in this layout many blocks can take side by side.
  Field counts;
  Field source;
  Field target;  // May be none.
  // With a cargo target, a 64-bit word travels with each element. Without a cargo source, that word
  // is the element's position in its row.
  Field cargo_source;
  Field cargo_target;
  // In kernels that partition: the keys, `pivot_count` for each row, whose order decides the digit.
  Field pivots;
  Field pivot_count;
};

inline constexpr int kMaxSelectedRanks = 16;

// Finding one more digit of the keys at some ranks, from the highest down, for both of its kernels.
// A task is a segment of a row when digits are counted, and a rank of a row when one is chosen.
struct SelectWork {
  TaskRange tasks;
  KeyRule rule;
  Field shift;  // Of the digit within a key.
  Field length;
  Field segment_length;
  Divider segments;
  Field source;
  Divider ranks_per_row;
  Field ranks;  // For the highest digit; else none.
  Field ranks_for_each_row;
  // For each rank of each row: its key so far, its rank among the keys that begin so, and their
  // number for each next digit. All start as zeros.
  Field keys;
  Field places;
  Field counts;
  Field target;  // Unless none, takes the elements that the keys stand for.
};

// A task is a key.
struct SearchWork {
  TaskRange tasks;
  Field sorted;
  Field length;
  Field keys;
  Field right;
  Field target;
  // Whether `sorted` has one more element, and the answer is the bin between two, or else -1.
  Field finds_bins;
};

// A task is an index.
struct CountBinsWork {
  TaskRange tasks;
  Field indices;
  Field bins;
  Field target;
};

// A task is a chunk: an index and its weight for each thread of a warp.
struct SumBinsWork {
  TaskRange tasks;
  Field indices;  // Ascending, but for those outside the bins, which come last.
  Field weights;
  Field count;
  Field bins;
  Field target;
  // Each chunk's last index, and its sum for that index. None if there is one chunk.
  Field carried_indices;
  Field carried_weights;
};

}  // namespace arrayd::kernels::cuda
