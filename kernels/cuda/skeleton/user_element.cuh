#pragma once

#include "kernels/cuda/skeleton/out_of_line.cuh"
#include "kernels/cuda/skeleton/routine.cuh"
#include "kernels/cuda/skeleton/user_parameters.h"

// What the body of a user's kernel is written in.
//
// The generated source defines kSpread, kWholes, kWholeAxes and kResults, the lengths of the arrays
// below, and kIsWide, kFrameWords, kFaultIndexBits and kMostFaultIndex. Operands may change
// meanwhile, so nothing is read through a read-only cache: the compiler could repeat such a load
// after a check.
namespace arrayd::kernels::cuda {

struct UserBindings {
  // The parameters that broadcast.
  struct {
    const char* data;  // Null for a scalar.
    Field outer_stride;
    Field scalar[2];
  } spread[kSpread];
  const char* wholes[kWholes];
  struct {
    Field extent;
    Field stride;
  } whole_axes[kWholeAxes];
  char* results[kResults];
  // Innermost first.
  struct {
    Divider extent;
    Field strides[kSpread];
  } axes[kMaxInnerAxes];
};

struct Place {
  Field offsets[kSpread];  // They wrap around.
};

ARRAYD_HD Place Locate(const UserWork& work, const UserBindings& bindings, Field position) {
  Place place = {};
#pragma unroll 1
  for (int axis = 0; axis < Int32(work.inner_axes); ++axis) {
    const Field index = TakeRemainder(position, bindings.axes[axis].extent);
#pragma unroll
    for (int i = 0; i < kSpread; ++i) place.offsets[i] += index * bindings.axes[axis].strides[i];
  }
#pragma unroll
  for (int i = 0; i < kSpread; ++i) place.offsets[i] += position * bindings.spread[i].outer_stride;
  return place;
}

template <class T>
ARRAYD_HD T FromWords(Field low, Field high = 0) {
  const Field words[] = {low, high};
  T value;
  memcpy(&value, words, sizeof(T));
  return value;
}

template <class T>
ARRAYD_HD T ElementAt(const char* data, Field offset) {
  return Read(reinterpret_cast<const T*>(data + Int64(offset)));
}

// The host gives a scalar bool as 0 or 1.
template <class T, int kNumber>
ARRAYD_HD T ArgumentAt(const UserBindings& bindings, const Place& place) {
  const auto& argument = bindings.spread[kNumber];
  if (argument.data == nullptr) return FromWords<T>(argument.scalar[0], argument.scalar[1]);
  return ElementAt<T>(argument.data, place.offsets[kNumber]);
}

template <int kNumber, class T>
ARRAYD_HD void Give(const UserBindings& bindings, Field position, T value) {
  reinterpret_cast<T*>(bindings.results[kNumber])[position] = value;
}

// `word` is the ir::FaultWord for an index of zero. Any one element's fault may survive.
ARRAYD_HD void Report(const UserWork& work, Field word, Int64 index = 0) {
  const Int64 shown = max(-kMostFaultIndex, min(index, kMostFaultIndex));
  *At<volatile Field>(kFrameWords > 0 ? work.report : work.status) =
      word | (Field(shown) & ((Field{1} << kFaultIndexBits) - 1));
}

// Moves `offset` along an axis of a whole array, and says whether the index is in range.
template <int kAxis>
ARRAYD_HD bool Seek(const UserBindings& bindings, Int64 index, Field& offset) {
  const auto& axis = bindings.whole_axes[kAxis];
  // Of the index with and without the extent added, the right one is the less as an unsigned
  // number.
  if constexpr (kIsWide) {
    offset += min(Field(index), index + axis.extent) * axis.stride;
    return __builtin_expect(index + axis.extent < 2 * axis.extent, 1);
  } else {
    const auto extent = UInt32(axis.extent);
    Field bytes;
    // The compiler would widen the stride before a loop, and then multiply in 64 bits.
    asm("mul.wide.s32 %0, %1, %2;"
        : "=l"(bytes)
        : "r"(min(UInt32(index), UInt32(index) + extent)), "r"(Int32(axis.stride)));
    offset += bytes;
    return __builtin_expect(Field(index) + extent < 2 * extent, 1);
  }
}

template <class T>
struct Gathered {
  T value;
  bool has_failed;
};

// A gather without a branch in its caller. The indices are for the axes from kAxis on, and `word`
// is for that axis. Only an element's first fault is reported: later ones may come of the zero that
// this gives.
template <class T, int kWhole, int kAxis, class... Rest>
ARRAYD_HD_LONG Gathered<T> Gather(const UserWork& work, const UserBindings& bindings,
                                  bool has_failed, Field word, Field offset, Int64 index,
                                  Rest... rest) {
  if (!Seek<kAxis>(bindings, index, offset)) {
    if (!has_failed) Report(work, word, index);
    return {{}, true};
  }
  if constexpr (sizeof...(rest) == 0) {
    return {ElementAt<T>(bindings.wholes[kWhole], offset), has_failed};
  } else {
    const Field next_word = word + (Field{1} << kFaultIndexBits);
    return Gather<T, kWhole, kAxis + 1>(work, bindings, has_failed, next_word, offset, rest...);
  }
}

// The low half of the clock that all multiprocessors share, in nanoseconds.
ARRAYD_HD UInt32 Now() {
  UInt32 now;
  asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));
  return now;
}

// How far a thread has come.
enum Stage : UInt32 {
  kRetired,    // It has no more elements, or one has failed.
  kWaiting,    // For the rest of its warp.
  kRunning,    // Or about to begin an element.
  kFirstPause  // Plus the number of the statement before which it has paused.
};

// Why an element has left a loop: kRunning to go on behind it, another Stage to return, or this
// plus the number of the statement that opens a scope around it, which it leaves too.
inline constexpr UInt32 kLeaving = 1U << 16;

// Hides `why` from the compiler, which would otherwise give the loop an exit for each.
ARRAYD_HD void Rejoin(UInt32& why) { asm volatile("" : "+r"(why)); }

struct Thread {
  ARRAYD_HD void Begin(const UserWork& work) {
    reserve = work.most_steps;
    fuel = 0;
    Refuel();
  }

  // Counts a turn of a loop, and says whether Refuel is due.
  ARRAYD_HD bool RunsOut(Int32 steps) { return __builtin_expect((fuel -= steps) < 0, 0); }

  ARRAYD_HD bool IsOverItsLimit() const { return __builtin_expect(reserve + fuel < 0, 0); }

  // False if the element is over its limit.
  ARRAYD_HD bool Refuel() {
    const Int64 left = reserve + fuel;
    fuel = Int32(min(left, Int64{kStepsBetweenLooks}));
    reserve = left - fuel;
    return left >= 0;
  }

  ARRAYD_HD bool IsLate(const UserWork& work) const {
    return Now() - began >= UInt32(work.nanoseconds);
  }

  // In assembly, or the compiler would hold in registers what was put here to spare them. It takes
  // a loop with a volatile load for a wait, in which it never brings a warp together again.
  ARRAYD_HD Field Word(int word) const {
    Field value;
    asm volatile("ld.global.u64 %0, [%1];" : "=l"(value) : "l"(frame + word * kBlockThreads));
    return value;
  }

  ARRAYD_HD void SetWord(int word, Field value) const {
    asm volatile("st.global.u64 [%0], %1;" : : "l"(frame + word * kBlockThreads), "l"(value));
  }

  template <class T>
  ARRAYD_HD T Kept(int word) const {
    return FromWords<T>(Word(word), sizeof(T) > sizeof(Field) ? Word(word + 1) : 0);
  }

  template <class T>
  ARRAYD_HD void Keep(int word, T value) const {
    Field words[2] = {};
    memcpy(words, &value, sizeof(T));
    SetWord(word, words[0]);
    if constexpr (sizeof(T) > sizeof(Field)) SetWord(word + 1, words[1]);
  }

  Field* frame;  // The words of a block's threads are interleaved.
  UInt32 began;
  // The steps that the element has left are the sum of these.
  Int32 fuel;
  Int64 reserve;
};

}  // namespace arrayd::kernels::cuda
