#pragma once

#include "kernels/cuda/skeleton/parameters.h"

// What the host and the kernels of routines agree on. Each is Kernel(Work), runs in blocks of
// kBlockThreads, and indexes in 64 bits. Addresses are Fields, and zero stands for none.
namespace arrayd::kernels::cuda {

// An array's axes, one that counts rows, and one for the halves of a complex number.
inline constexpr int kMaxWalkedAxes = 34;
inline constexpr int kWalkedOperands = 3;

// Odd, so that threads that each read a run from shared memory use different banks.
inline constexpr int kScanRunLength = 7;

// A block computes a square of a product, from panels of this depth.
inline constexpr int kProductSide = 64;
inline constexpr int kPanelDepth = 16;
// It sums a run of this depth on its own, and then adds that to the runs before.
inline constexpr int kProductRunDepth = 1024;

// The part of a routine's tasks that one launch covers.
struct TaskRange {
  Field first;
  Field end;
};

struct Walk {
  Field rank;  // At least 1.
  struct {
    Divider extent;
    Field strides[kWalkedOperands];
  } axes[kMaxWalkedAxes];  // Innermost first.
};

// A task is an entry.
struct ClearWork {
  TaskRange tasks;
  Field entries;
  Field kept;  // The address of the number of leading entries to leave alone.
};

// An open-addressed table that finds the last row with a given offset. A 32-bit slot holds a row's
// number plus one, or zero.
struct RowTable {
  Field offsets;
  Field extent;  // As in IndexedRows.
  Field slots;
  Field bits;  // Of a slot's number.
};

// A task is a row.
struct ClaimWork {
  TaskRange tasks;
  RowTable table;
};

// A task is a point of the walk, whose operands are `indexed`, `listed` and the row's number.
struct MoveWork {
  TaskRange tasks;
  RowTable table;  // Without slots, every row moves.
  Field unit;      // Of the offsets, in bytes.
  Field indexed;
  Field listed;
  Field scatters;
  Field veto;  // As in Scatter.
  Walk walk;
};

// Scans the positions from `start` up to `stop` in segments. A column is a point of the outer and
// inner axes, and a task is one segment of a band of `groups` times `width` columns.
struct ScanWork {
  TaskRange tasks;
  Field source;
  Field target;
  Field columns;
  Field length;
  Divider inner;
  Field start;
  Field stop;
  Field segment_length;
  Divider segments;
  // A block's threads are [groups, team, width], and a team scans one column.
  Field groups;
  Field team;
  Field width;
  // [outer, segments, inner]. Each segment either stores only its total there, or starts from the
  // entry before its own.
  Field totals;
  Field stores_totals;
  // In between, the totals become running ones. A task is then `width` columns of them.
  Field chains_totals;
};

// A task is a segment of the mask, which one warp reads.
struct NonzeroWork {
  TaskRange tasks;
  Field mask;
  Field length;
  Field segment_length;
  // Without entries, receives each segment's number of nonzeros. With them, holds running sums.
  Field totals;
  Field entries;
  Field count;
  // Of the elements that are listed, if positions are not.
  Field source;
  Field stride;
};

// One pass of the sum of a dense list. A task is a chunk, and those beyond the list do nothing.
struct SumListWork {
  TaskRange tasks;
  Field values;
  Field length;          // Of the list in the first pass,
  Field length_address;  // or unless none, where the device holds that.
  Field pass;
  Field is_last;
  Field sums;  // One for each chunk.
};

// A matrix that is multiplied. Its side is the axis that the product keeps.
struct Factor {
  Field data;
  Field side;
  Field side_stride;
  Field depth_stride;
  Field depth_is_inner;
  Divider squares;  // Along the side.
};

// A task is one part of the depth of a square of the product. The walk's operands are a, b and c.
struct MatmulWork {
  TaskRange tasks;
  Factor a;
  Factor b;
  Field c;
  Field depth;
  Divider parts;
  Field part_depth;  // Whole runs.
  Field results;
  // The runs of each part that the launch covers, as depths from the part's start.
  Field start;
  Field stop;
  // With one part, a square for each task of the launch, which passes its sums from run to run.
  // With more it is [parts, results], and nothing is written to c.
  Field partials;
  Walk batch;
};

}  // namespace arrayd::kernels::cuda
