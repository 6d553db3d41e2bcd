#pragma once

// What the host and the kernels agree on. Both compile this file, so it includes nothing.
//
// Every kernel is Kernel(Work, Bindings), with the Work of its family. All fields are 64 bits wide:
// a kernel with 32-bit indices reads their low halves, which costs nothing.
namespace arrayd::kernels::cuda {

using Field = unsigned long long;

inline constexpr int kWarpThreads = 32;
// No block has more threads. Launch bounds also ask for only one block to a multiprocessor: left to
// itself, the compiler spills registers to fit more.
inline constexpr int kBlockThreads = 256;
inline constexpr int kWidestAccess = 16;
// The side of the square that a block transposes, in elements.
inline constexpr int kTileSide = 32;

// In a fold, a thread combines a run of at most kRunLength elements before a tree takes over. It
// does so in groups, which makes the run only two roundings deeper than a tree.
inline constexpr int kRunLength = 16;
inline constexpr int kGroupLength = 4;
// The most runs that one block folds along a row.
inline constexpr int kMaxRowLanes = 1024;

// A short row is cut into runs of at most this length, which have no groups.
inline constexpr int kShortRunLength = 8;
// A block holds this many bytes of short rows in shared memory, counting at least 4 for a value.
inline constexpr int kShortRowsBytes = 16384;

// For n without its top bit, n / divisor is (high half of n * multiplier + n) >> shift.
struct Divider {
  Field divisor;
  Field multiplier;
  Field shift;
};

struct MapWork {
  // Row-major positions, in a space whose rows are padded to whole packets.
  Field first;
  Field end;
  Field row_length;  // Without the padding.
};

struct TileWork {
  // Row-major positions of tiles.
  Field first;
  Field end;
};

// Folds some chunks of some results. A chunk is the `lanes` runs that one block combines.
struct FoldWork {
  Field first_result;
  Field results;
  Field first_chunk;
  Field length;  // Of the whole fold of one result.
  Field lanes;
  // What a block does at a time is a task. Task t covers chunk t % divisor if rows are folded, and
  // band t % divisor of the columns if columns are. For short rows it covers `divisor` results.
  Field tasks;
  Divider split;
  // Unless zero, the address that receives a partial result for each chunk, in place of the stored
  // operand. Rows put a result's chunks side by side, columns a chunk's results.
  Field partials;
  Field pitch;
  Field mirror;  // Unless zero, a second address for the only result.
};

// Takes rows through all the stages of their bands.
struct BandWork {
  Field first_row;
  Field end_row;
  Field length;  // Whole packets.
  Field lanes;   // The runs of a row, as in the folds that the stages would be on their own.
};

}  // namespace arrayd::kernels::cuda
