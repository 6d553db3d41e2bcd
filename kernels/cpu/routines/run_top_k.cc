#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/routines/routines.h"
#include "kernels/cpu/routines/sort_words.h"
#include "kernels/cpu/routines/top_k_loops.h"
#include "kernels/cpu/runtime/allowance.h"
#include "kernels/cpu/runtime/scratch.h"
#include "kernels/cpu/runtime/tiling.h"

// One pass finds the best element in each block of a row. The k best elements lie in the k blocks
// with the best of those, so only they are read again, in whatever order the row is.
namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kBriefPoints = 64 << 10;
constexpr int64_t kTaskPoints = 64 << 10;
constexpr int64_t kPointsPerPick = 64;  // What picking an element costs.

template <class U>
class Picker {
 public:
  explicit Picker(const TopK& work) : work_(work) {}

  void Run(const Crew& crew) const {
    if (work_.length >= 2 * kTaskPoints && work_.rows < 4 * crew.seats()) {
      for (int64_t row = 0; row < work_.rows && !crew.cancelled; ++row) RunRow(row, crew);
      return;
    }
    const int64_t step = DivideRoundingUp(kTaskPoints, work_.length + kPointsPerPick * work_.count);
    crew.RunRanges(work_.rows, step, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        RunRow(row, {nullptr, crew.share, crew.cancelled});
    });
  }

 private:
  using Rank = typename RankCode<U>::Rank;
  using Candidate = std::pair<Rank, int64_t>;  // With its position.

  // About as many elements are read again as there are blocks.
  static int64_t WidthOfBlocks(const TopK& work) {
    const auto balanced = static_cast<uint64_t>(2 * std::sqrt(work.length / work.count));
    return std::max<int64_t>(std::bit_floor(balanced), kLineBytes / sizeof(U));
  }

  void RunRow(int64_t row, const Crew& crew) const {
    const U* elements = reinterpret_cast<const U*>(work_.source) + row * work_.length;
    const Allowance allowance(crew, blocks_ * int64_t{sizeof(Rank)});
    Scratch scratch;
    Rank* least = scratch.TakeArray<Rank>(blocks_);
    crew.RunRanges(blocks_, DivideRoundingUp(kTaskPoints, width_), [&](int64_t begin, int64_t end) {
      const int64_t count = std::min(end * width_, work_.length) - begin * width_;
      loops_.least_of_blocks(code_, elements + begin * width_, count, width_, least + begin);
    });
    // A cancellation may have left some blocks out.
    if (crew.cancelled) return;
    crew.Run(1, [&](int64_t) { Pick(elements, least, row); });
  }

  // The key of the last block that is read again, and how many blocks with that key are.
  std::pair<Rank, int64_t> Cutoff(const Rank* least) const {
    if (blocks_ < work_.count) return {KeyCode<Rank>::kAll, blocks_};
    Scratch scratch;
    Rank* sorted = scratch.TakeArray<Rank>(blocks_);
    std::copy_n(least, blocks_, sorted);
    blocks_ <= kFewKeys ? sort_few_(sorted, blocks_) : SortWords(sorted, blocks_);
    const Rank* end = sorted + work_.count;
    return {end[-1], end - std::lower_bound<const Rank*>(sorted, end, end[-1])};
  }

  void Pick(const U* elements, const Rank* least, int64_t row) const {
    auto [limit, ties] = Cutoff(least);
    Scratch scratch;
    Rank* keys = scratch.TakeArray<Rank>(width_);
    auto* const candidates = scratch.TakeArray<Candidate>(work_.count * width_);
    Candidate* end = candidates;
    for (int64_t block = 0; block < blocks_; ++block) {
      if (least[block] > limit || (least[block] == limit && ties-- <= 0)) continue;
      const int64_t first = block * width_;
      const int64_t count = std::min(width_, work_.length - first);
      loops_.encode(code_, elements + first, count, keys);
      for (int64_t i = 0; i < count; ++i) {
        *end = {keys[i], first + i};
        end += keys[i] <= limit ? 1 : 0;
      }
    }
    Candidate* const kept = candidates + work_.count;
    if (end - kept > work_.count) {
      std::nth_element(candidates, kept, end);
      end = kept;
    }
    std::sort(candidates, end);
    for (int64_t i = 0; i < work_.count; ++i)
      Write(work_.target, row * work_.count + i, candidates[i].second);
  }

  const TopK& work_;
  const RankCode<U> code_{work_.dtype, work_.smallest};
  const RankLoops<U>& loops_ = std::get<RankLoops<U>>(FindRankLoops());
  void (*const sort_few_)(Rank*, int64_t) = std::get<KeyLoops<Rank>>(FindKeyLoops()).sort_few;
  const int64_t width_ = WidthOfBlocks(work_);
  const int64_t blocks_ = DivideRoundingUp(work_.length, width_);
};

}  // namespace

template <>
Effort EffortOf(const TopK& work) {
  return EffortOf(static_cast<double>(work.rows) * (work.length + kPointsPerPick * work.count),
                  kBriefPoints);
}

template <>
void RunRoutine(const TopK& work, const Crew& crew) {
  VisitKeyType(work.dtype, [&]<class U>() { Picker<U>(work).Run(crew); });
}

}  // namespace arrayd::kernels::cpu
