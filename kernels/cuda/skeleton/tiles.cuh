#pragma once

// Elementwise programs with transposed inputs. The outer axes count tiles, and the two inner axes
// are a tile's rows and columns. Staged inputs are contiguous down a column and everything else
// along a row, so a warp reads the former by columns and turns them round in shared memory.
namespace arrayd::kernels::cuda {

// The extra column spreads a column of the tile over all the banks.
template <class T, Access kAccess>
struct Tile {
  static constexpr int kSide = kAccess == kStaged ? kTileSide : 1;
  T cells[kSide][kSide + 1];
};

struct Tiles {
#define ARRAYD_TILE(number, Type, access) Tile<Type, access> operand##number;
  ARRAYD_INPUTS(ARRAYD_TILE)
};

constexpr int kRowAxis = kOuterRank;
constexpr int kColumnAxis = kOuterRank + 1;
constexpr int kRowsAtOnce = kBlockThreads / kTileSide;
constexpr int kRowsPerThread = kTileSide / kRowsAtOnce;

ARRAYD_HD Place LocateCell(const Bindings& bindings, const Place& corner, Count row, Count column) {
  return Along<kColumnAxis>(bindings, column, Along<kRowAxis>(bindings, row, corner));
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    Kernel(const TileWork work, const Bindings bindings) {
  __shared__ Tiles tiles;
  const UInt32 x = threadIdx.x % kTileSide;
  const UInt32 y = threadIdx.x / kTileSide;
#pragma unroll 1
  for (Count tile = Count(work.first) + blockIdx.x; tile < Count(work.end); tile += gridDim.x) {
    const Place corner = LocateOuter(bindings, tile);
    const Count rows =
        Count(bindings.axes[kRowAxis].extent.divisor) - corner.indices[kOuterRank - 2] * kTileSide;
    const Count columns = Count(bindings.axes[kColumnAxis].extent.divisor) -
                          corner.indices[kOuterRank - 1] * kTileSide;

    // If a thread's share fits in registers, all of it is requested before anything is awaited.
    constexpr bool kLoadsEarly = kUnroll == kRowsPerThread;
    Inputs inputs[kUnroll] = {};
#pragma unroll 1
    for (UInt32 first = y; first < kTileSide; first += kUnroll * kRowsAtOnce) {
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        const UInt32 line = first + u * kRowsAtOnce;
        if (x < rows && line < columns) {
          const Place place = LocateCell(bindings, corner, x, line);
#define ARRAYD_FETCH(number, Type, access) \
  if constexpr (access == kStaged)         \
    LoadPacket<number, kSingle, true>(bindings, place, 1, inputs[u].operand##number);
          ARRAYD_INPUTS(ARRAYD_FETCH)
        }
        if (kLoadsEarly && line < rows && x < columns) {
          Load(bindings, LocateCell(bindings, corner, line, x), 1, inputs[u]);
        }
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
#define ARRAYD_STAGE(number, Type, access) \
  if constexpr (access == kStaged)         \
    tiles.operand##number.cells[x][first + u * kRowsAtOnce] = inputs[u].operand##number.lanes[0];
        ARRAYD_INPUTS(ARRAYD_STAGE)
      }
      if constexpr (kLoadsEarly) break;
    }
    __syncthreads();

#pragma unroll 1
    for (UInt32 first = y; first < kTileSide; first += kUnroll * kRowsAtOnce) {
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        const UInt32 line = first + u * kRowsAtOnce;
        if (line < rows && x < columns) {
          const Place place = LocateCell(bindings, corner, line, x);
          if constexpr (!kLoadsEarly) Load(bindings, place, 1, inputs[u]);
#define ARRAYD_UNSTAGE(number, Type, access) \
  if constexpr (access == kStaged)           \
    inputs[u].operand##number.lanes[0] = tiles.operand##number.cells[line][x];
          ARRAYD_INPUTS(ARRAYD_UNSTAGE)
          Outputs outputs;
          Evaluate(bindings, inputs[u], 0, outputs);
          Store(bindings, place, 1, outputs);
        }
      }
      if constexpr (kLoadsEarly) break;
    }
    __syncthreads();
  }
}

}  // namespace arrayd::kernels::cuda
