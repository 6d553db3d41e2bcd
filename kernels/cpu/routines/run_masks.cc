#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/routines/mask_loops.h"
#include "kernels/cpu/routines/routines.h"
#include "kernels/cpu/runtime/scratch.h"
#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kMaskBytesPerTask = 64 << 10;
constexpr int64_t kMaskTasksPerWave = 512;
constexpr int64_t kMaskBytesPerCount = 512 << 10;
constexpr int64_t kMaskBytesPerBriefList = 128 << 10;
constexpr int64_t kElementsPerBriefPick = 32 << 10;

// Calls `each(task, part)` for the parts that hold the first `most` nonzero bytes, and after each
// wave of tasks `then(tasks)`. Returns how many it found, which may be more.
int64_t ForEachPart(const std::byte* mask, int64_t length, int64_t most, const Crew& crew,
                    absl::FunctionRef<void(int64_t, MaskPart)> each,
                    absl::FunctionRef<void(int64_t)> then) {
  constexpr int64_t kWaveBytes = kMaskTasksPerWave * kMaskBytesPerTask;
  int64_t found = 0;
  for (int64_t first = 0; first < length && found < most; first += kWaveBytes) {
    const int64_t bytes = std::min(kWaveBytes, length - first);
    const int64_t tasks = DivideRoundingUp(bytes, kMaskBytesPerTask);
    // Each task's count, and then the count of all before it.
    absl::InlinedVector<int64_t, 16> counts(tasks + 1);
    crew.RunRanges(bytes, kMaskBytesPerTask, [&](int64_t begin, int64_t end) {
      counts[begin / kMaskBytesPerTask] = FindMaskLoops().count(mask + first + begin, end - begin);
    });
    for (int64_t& count : counts) found += std::exchange(count, found);
    crew.RunRanges(bytes, kMaskBytesPerTask, [&](int64_t begin, int64_t end) {
      const int64_t task = begin / kMaskBytesPerTask;
      each(task, {first + begin, first + end, counts[task], std::min(counts[task + 1], most)});
    });
    if (crew.cancelled) break;
    then(tasks);
  }
  return found;
}

void FillList(const MaskedList& list, int64_t entry_bytes, const Crew& crew,
              absl::FunctionRef<void(MaskPart)> list_part) {
  const int64_t found = ForEachPart(
      list.mask, list.length, list.count, crew, [&](int64_t, MaskPart part) { list_part(part); },
      [](int64_t) {});
  crew.RunRanges(list.count - found, kMaskBytesPerTask, [&](int64_t begin, int64_t end) {
    std::memset(list.entries + (found + begin) * entry_bytes, 0, (end - begin) * entry_bytes);
  });
}

Effort EffortToList(const MaskedList& list) {
  return EffortOf(std::max(list.length, list.count), kMaskBytesPerBriefList);
}

// A stretch of a list, as the roots of the largest whole subtrees that a fold of the list has
// there.
template <class T>
class Subtrees {
 public:
  explicit Subtrees(int64_t first) : next_(first) {}

  // Each `spare` has room for half of the values, and may be overrun.
  void Add(const PairLoops& loops, const std::byte* values, int64_t count,
           std::array<std::byte*, 2> spare) {
    while (count > 0) {
      const int level =
          std::countr_zero(static_cast<uint64_t>(next_) | std::bit_floor<uint64_t>(count));
      const int64_t leaves = int64_t{1} << level;
      const std::byte* sums = values;
      for (int64_t length = leaves; length > 1; length /= 2, std::swap(spare[0], spare[1])) {
        loops.along_rows(spare[0], sums, 1, length);
        sums = spare[0];
      }
      Push({Read<T>(sums, 0), level});
      values += leaves * sizeof(T);
      count -= leaves;
    }
  }

  void Add(const Subtrees& following) {
    for (int i = 0; i < following.count_; ++i) Push(following.roots_[i]);
  }

  // Of a stretch that is the whole list.
  T Total() const {
    if (count_ == 0) return {};
    T total = roots_[count_ - 1].sum;
    for (int i = count_ - 2; i >= 0; --i) total = scalar::Add::Apply(roots_[i].sum, total);
    return total;
  }

 private:
  struct Root {
    T sum;
    int level;
  };

  void Push(Root root) {
    next_ += int64_t{1} << root.level;
    while (count_ > 0 && roots_[count_ - 1].level == root.level && (next_ >> root.level) % 2 == 0) {
      root = {scalar::Add::Apply(roots_[--count_].sum, root.sum), root.level + 1};
    }
    roots_[count_++] = root;
  }

  int64_t next_;
  int count_ = 0;
  // A task's stretch has at most two of each level, and one that begins the list has one.
  std::array<Root, 64> roots_;
};

template <class T>
void SumPicked(const MaskedSum& sum, const Crew& crew) {
  const PairLoops loops = FindPairLoops(Fold::kSum, sum.dtype);
  Scratch outer;
  auto* const stretches = outer.TakeArray<Subtrees<T>>(
      std::min(DivideRoundingUp(sum.length, kMaskBytesPerTask), kMaskTasksPerWave));
  Subtrees<T> whole(0);
  const auto sum_part = [&](int64_t task, MaskPart part) {
    const int64_t count = part.limit - part.found;
    Scratch scratch;
    std::byte* const picked = scratch.Take(count * sizeof(T));
    FindMaskLoops().list_elements(
        {{sum.mask, sum.length, picked, count}, sum.dtype, sum.source, sum.stride},
        {part.begin, part.end, 0, count});
    std::construct_at(stretches + task, part.found)
        ->Add(loops, picked, count,
              {scratch.Take(count / 2 * sizeof(T)), scratch.Take(count / 2 * sizeof(T))});
  };
  ForEachPart(sum.mask, sum.length, sum.length, crew, sum_part, [&](int64_t tasks) {
    for (int64_t task = 0; task < tasks; ++task) whole.Add(stretches[task]);
  });
  const T total = whole.Total();
  loops.settle(sum.target, reinterpret_cast<const std::byte*>(&total), 1);
}

void CountPicked(const MaskedSum& sum, const Crew& crew) {
  std::atomic<int64_t> count = 0;
  crew.RunRanges(sum.length, kMaskBytesPerCount, [&](int64_t begin, int64_t end) {
    count += FindMaskLoops().count(sum.mask + begin, end - begin);
  });
  Write<int64_t>(sum.target, 0, count);
}

}  // namespace

template <>
Effort EffortOf(const Nonzero& nonzero) {
  return EffortToList(nonzero);
}
// Each element may lie in a cache line of its own.
template <>
Effort EffortOf(const Compress& compress) {
  return EffortToList(compress) + EffortOf(compress.count, kElementsPerBriefPick);
}
template <>
Effort EffortOf(const MaskedSum& sum) {
  return EffortOf(sum.length, sum.source != nullptr ? kMaskBytesPerTask : 2 * kMaskBytesPerCount);
}

template <>
void RunRoutine(const Nonzero& nonzero, const Crew& crew) {
  FillList(nonzero, sizeof(int64_t), crew,
           [&](MaskPart part) { FindMaskLoops().list_positions(nonzero, part); });
}

template <>
void RunRoutine(const Compress& compress, const Crew& crew) {
  FillList(compress, model::SizeOf(compress.dtype), crew,
           [&](MaskPart part) { FindMaskLoops().list_elements(compress, part); });
}

template <>
void RunRoutine(const MaskedSum& sum, const Crew& crew) {
  if (sum.source == nullptr) return CountPicked(sum, crew);
  VisitDType(sum.dtype, [&]<class T, model::DType>() {
    if constexpr (sizeof(T) >= 4) SumPicked<Signless<T>>(sum, crew);
  });
}

}  // namespace arrayd::kernels::cpu
