#include <hwy/cache_control.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/loops/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/loops/move_loops.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include "kernels/cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <int kBytes>
HWY_INLINE void Move(std::byte* to, const std::byte* from) {
  Vector<uint8_t, kBytes> piece;
  std::memcpy(&piece, from, kBytes);
  std::memcpy(to, &piece, kBytes);
}

// Moves dense rows in the largest pieces that fit. The last piece overlaps the one before.
template <int kPiece = kVectorBytes>
void CopyRows(Plane to, Plane from, int64_t rows, int64_t bytes) {
  if constexpr (kPiece > 1) {
    if (bytes < kPiece) return CopyRows<kPiece / 2>(to, from, rows, bytes);
  }
  const int64_t last = bytes - kPiece;
  if (last == 0) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row) {
      Move<kPiece>(to.data + row * to.row_stride, from.data + row * from.row_stride);
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    std::byte* target = to.data + row * to.row_stride;
    const std::byte* source = from.data + row * from.row_stride;
    if constexpr (kPiece == kVectorBytes) {
      for (int64_t at = 0; at < last; at += kPiece) Move<kPiece>(target + at, source + at);
    } else {
      Move<kPiece>(target, source);
    }
    Move<kPiece>(target + last, source + last);
  }
}

template <int kSize>
void CopyElements(Plane to, Plane from, int64_t rows, int64_t columns) {
  constexpr int kShortRow = 8;
  if (columns < kShortRow && rows > columns) {
    std::swap(rows, columns);
    std::swap(to.row_stride, to.column_stride);
    std::swap(from.row_stride, from.column_stride);
  }
  for (int64_t row = 0; row < rows; ++row) {
    std::byte* target = to.data + row * to.row_stride;
    const std::byte* source = from.data + row * from.row_stride;
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; ++i) {
      Move<kSize>(target + i * to.column_stride, source + i * from.column_stride);
    }
  }
}

// Every kStep-th element into dense rows.
template <class T, int kStep>
void CopySteps(Plane to, Plane from, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    std::byte* target = to.data + row * to.row_stride;
    const std::byte* source = from.data + row * from.row_stride;
    ARRAYD_VECTORIZE
    for (int64_t i = 0; i < columns; ++i) Write(target, i, Read<T>(source, i * kStep));
  }
}

// From a few dense columns to a dense matrix.
template <class T, int kColumns>
void Weave(std::byte* to, Plane from, int64_t rows) {
  ARRAYD_VECTORIZE
  for (int64_t row = 0; row < rows; ++row) {
    for (int i = 0; i < kColumns; ++i) {
      Write(to, row * kColumns + i, Read<T>(from.data + i * from.column_stride, row));
    }
  }
}

// Lanes kFirst, kFirst + 1 and so on of `a` and `b` in turn.
template <int kFirst, class V, size_t... kLane>
HWY_INLINE V Interleave(V a, V b, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * sizeof...(kLane))...);
}

// Interleaving the first half of the vectors with the second, log2(kSide) times, transposes them.
template <class T, int kSide>
HWY_INLINE void TransposeSquare(std::byte* to, int64_t to_stride, const std::byte* from,
                                int64_t from_stride) {
  using V = Vector<T, kSide * sizeof(T)>;
  constexpr auto kEachLane = std::make_index_sequence<kSide>();
  V rows[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) std::memcpy(&rows[i], from + i * from_stride, sizeof(V));
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    V mixed[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = Interleave<0>(rows[i], rows[i + kSide / 2], kEachLane);
      mixed[2 * i + 1] = Interleave<kSide / 2>(rows[i], rows[i + kSide / 2], kEachLane);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) std::memcpy(to + i * to_stride, &rows[i], sizeof(V));
}

// From dense columns to dense rows. The last square of each side overlaps the one before.
template <class T, int kSide = std::min(kLanes<T>, sizeof(T) == 2 ? 8 : 16)>
void Transpose(Plane to, Plane from, int64_t rows, int64_t columns) {
  if (rows < kSide || columns < kSide) {
    if constexpr (kSide > 4 && sizeof(T) >= 4) {
      return Transpose<T, 4>(to, from, rows, columns);
    } else {
      return CopyElements<sizeof(T)>(to, from, rows, columns);
    }
  }
  for (int64_t next_column = 0; next_column < columns; next_column += kSide) {
    const int64_t column = std::min(next_column, columns - kSide);
    for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
      const int64_t row = std::min(next_row, rows - kSide);
      TransposeSquare<T, kSide>(to.data + row * to.row_stride + column * sizeof(T), to.row_stride,
                                from.data + column * from.column_stride + row * sizeof(T),
                                from.column_stride);
    }
  }
}

Plane Transposed(const Plane& plane) { return {plane.data, plane.column_stride, plane.row_stride}; }

template <int kSize>
void Copy(const Plane& to, const Plane& from, int64_t rows, int64_t columns) {
  using T = Bits<kSize>;
  if (to.column_stride == kSize && from.column_stride == kSize) {
    return CopyRows(to, from, rows, columns * kSize);
  }
  if constexpr (kSize <= 8) {
    if (to.column_stride == kSize) {
      if (columns >= 2 * kLanes<T>) {
        if (from.column_stride == -kSize) return CopySteps<T, -1>(to, from, rows, columns);
        if (from.column_stride == 2 * kSize) return CopySteps<T, 2>(to, from, rows, columns);
        if (from.column_stride == 3 * kSize) return CopySteps<T, 3>(to, from, rows, columns);
        if (from.column_stride == 4 * kSize) return CopySteps<T, 4>(to, from, rows, columns);
      }
      if (from.row_stride == kSize && rows >= 2 * kLanes<T> && to.row_stride == columns * kSize) {
        if (columns == 2) return Weave<T, 2>(to.data, from, rows);
        if (columns == 3) return Weave<T, 3>(to.data, from, rows);
      }
      if (from.row_stride == kSize) return Transpose<T>(to, from, rows, columns);
    } else if (to.row_stride == kSize && from.column_stride == kSize) {
      return Transpose<T>(Transposed(to), Transposed(from), columns, rows);
    }
  }
  CopyElements<kSize>(to, from, rows, columns);
}

template <int kSize>
void Spread(std::byte* to, const std::byte* from, int64_t from_stride, int64_t rows,
            int64_t columns) {
  if constexpr (kSize <= 8) {
    if (from_stride == kSize && rows >= 2 * kLanes<Bits<kSize>>) {
      const Plane column = {const_cast<std::byte*>(from), kSize, 0};
      if (columns == 2) return Weave<Bits<kSize>, 2>(to, column, rows);
      if (columns == 3) return Weave<Bits<kSize>, 3>(to, column, rows);
    }
  }
  using Lane = Bits<std::min(kSize, 8)>;
  const int64_t row_bytes = columns * kSize;
  for (int64_t row = 0; row < rows; ++row) {
    Vector<Lane> pattern = Vector<Lane>{} + Read<Lane>(from + row * from_stride, 0);
    if constexpr (kSize == 16) {
      const auto second = Read<Lane>(from + row * from_stride, 1);
      for (int lane = 1; lane < kLanes<Lane>; lane += 2) pattern[lane] = second;
    }
    for (int64_t at = 0; at < row_bytes; at += kVectorBytes) {
      std::memcpy(to + row * row_bytes + at, &pattern, kVectorBytes);
    }
  }
}

template <int kSize>
void Stream(const Plane& to, const Plane& from, int64_t rows, int64_t columns) {
  const int64_t bytes = columns * kSize;
  if (HWY_TARGET == HWY_SCALAR || bytes < 2 * kLineBytes) return CopyRows(to, from, rows, bytes);
  const hn::ScalableTag<uint8_t> tag;
  for (int64_t row = 0; row < rows; ++row) {
    auto* target = reinterpret_cast<uint8_t*>(to.data + row * to.row_stride);
    const auto* source = reinterpret_cast<const uint8_t*>(from.data + row * from.row_stride);
    // Only whole lines may go past the caches.
    const int64_t begin = -reinterpret_cast<intptr_t>(target) & (kLineBytes - 1);
    const int64_t end = begin + (bytes - begin) / kLineBytes * kLineBytes;
    if (begin > 0) std::memmove(target, source, begin);
    for (int64_t at = begin; at < end; at += hn::Lanes(tag)) {
      hn::Stream(hn::LoadU(tag, source + at), tag, target + at);
    }
    if (end < bytes) std::memmove(target + end, source + end, bytes - end);
  }
}

template <int kSize>
constexpr MoveLoops kLoopsOfSize = {Copy<kSize>, Spread<kSize>, Stream<kSize>};

}  // namespace

const MoveLoops* MoveLoopsFor(int element_size) {
  static constexpr MoveLoops kLoops[] = {kLoopsOfSize<1>, kLoopsOfSize<2>, kLoopsOfSize<4>,
                                         kLoopsOfSize<8>, kLoopsOfSize<16>};
  return &kLoops[std::countr_zero(static_cast<unsigned>(element_size))];
}

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace arrayd::kernels::cpu {

HWY_EXPORT(MoveLoopsFor);

const MoveLoops& FindMoveLoops(int element_size) {
  return *HWY_DYNAMIC_DISPATCH(MoveLoopsFor)(element_size);
}

void FinishStreaming() { hwy::FlushStream(); }

}  // namespace arrayd::kernels::cpu
#endif
