// Segments may overlap, so folding each from its elements could take their count times the length.
// Instead, long ones read a pyramid: each of its entries is the fold of kFanIn of the level below.
#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "kernels/cpu/routines/combining_loops.h"
#include "kernels/cpu/routines/routines.h"
#include "kernels/cpu/runtime/allowance.h"
#include "kernels/cpu/runtime/scratch.h"
#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {
namespace {

constexpr int64_t kTaskPoints = 256 << 10;
constexpr int64_t kFanIn = 128;
// From this many entries, a part of a level has a whole entry of the next.
constexpr int64_t kLongRange = 2 * kFanIn;
constexpr int64_t kStripWidth = 512;
// Finding a segment is taken to cost as much as folding this many more points.
constexpr int64_t kSegmentOverhead = 16;

// The most entries that the fold of one segment of that length reads.
int64_t EntriesRead(int64_t length) {
  return length < kLongRange ? length : kLongRange + EntriesRead(length / kFanIn);
}

using ExtremeLoop = decltype(PairLoops::in_any_order);

// Null unless the segments are dense, and the SIMD loop of a reduction serves them.
ExtremeLoop FindExtremeLoop(const ReduceSegments& work) {
  const bool orders = work.op == model::Op::kMaximum || work.op == model::Op::kMinimum;
  if (!orders || work.inner > 1 || work.dtype == model::DType::kBool) return nullptr;
  return FindPairLoops(work.op == model::Op::kMaximum ? Fold::kMax : Fold::kMin, work.dtype)
      .in_any_order;
}

// Some neighbouring columns at one outer position.
struct Strip {
  int64_t outer;
  int64_t column;
  int64_t width;
};

class SegmentFolder {
 public:
  SegmentFolder(const ReduceSegments& work, const Crew& crew)
      : work_(work),
        crew_(crew),
        loops_(FindPartialLoops(work.op, work.dtype)),
        extreme_(FindExtremeLoop(work)),
        size_(model::SizeOf(work.dtype)),
        width_(std::min(work.inner, kStripWidth)),
        strips_across_(DivideRoundingUp(work.inner, width_)),
        levels_{{work.source, work.length, size_, loops_.elements}} {}

  void Run() {
    const int64_t longest = Longest();
    // An extreme has no rounding to spare, so it needs no pyramid while its segments are even.
    const bool is_direct = extreme_ != nullptr && longest <= kTaskPoints &&
                           work_.count / 2 <= work_.length / std::max<int64_t>(longest, 1);
    const int64_t entries = work_.outer * (work_.length / (kFanIn - 1)) * work_.inner;
    const Allowance allowance(crew_, is_direct || longest < kLongRange ? 0 : entries * loops_.size);
    for (int64_t length = longest; !is_direct && length >= kLongRange; length /= kFanIn) AddLevel();
    ForEach(work_.count, is_direct ? longest : EntriesRead(longest),
            [&](const Strip& strip, int64_t begin, int64_t end) {
              Scratch scratch;
              std::byte* const partials = scratch.Take(strip.width * loops_.size);
              for (int64_t i = begin; i < end; ++i) {
                std::byte* const result = work_.target + PositionOf(strip, work_.count, i) * size_;
                const auto [first, stop] = Segment(i);
                FoldRange(0, strip, first, stop, loops_.finish != nullptr ? partials : result,
                          true);
                if (loops_.finish != nullptr) loops_.finish(result, partials, strip.width);
              }
            });
  }

 private:
  // Dense: [outer, length, inner].
  struct Level {
    const std::byte* data;
    int64_t length;
    int size;
    PartialLoops::Absorb absorb;
  };

  std::pair<int64_t, int64_t> Segment(int64_t i) const {
    const int64_t first = std::clamp<int64_t>(Read<int64_t>(work_.starts, i), 0, work_.length - 1);
    const int64_t next = i + 1 < work_.count ? Read<int64_t>(work_.starts, i + 1) : work_.length;
    return {first, std::clamp(next, first + 1, work_.length)};
  }

  int64_t Longest() const {
    std::vector<int64_t> longest(DivideRoundingUp(work_.count, kTaskPoints));
    crew_.RunRanges(work_.count, kTaskPoints, [&](int64_t begin, int64_t end) {
      int64_t most = 0;
      for (int64_t i = begin; i < end; ++i)
        most = std::max(most, Segment(i).second - Segment(i).first);
      longest[begin / kTaskPoints] = most;
    });
    return std::ranges::max(longest);
  }

  int64_t PositionOf(const Strip& strip, int64_t length, int64_t row) const {
    return (strip.outer * length + row) * work_.inner + strip.column;
  }

  // Shares out `rows` results for each strip, each of which reads so many entries.
  void ForEach(int64_t rows, int64_t entries,
               absl::FunctionRef<void(const Strip&, int64_t begin, int64_t end)> task) const {
    const int64_t step = std::max<int64_t>(kTaskPoints / (entries * width_ + kSegmentOverhead), 1);
    crew_.RunRanges(work_.outer * strips_across_ * rows, step, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin / rows; index * rows < end; ++index) {
        const int64_t column = index % strips_across_ * width_;
        task({index / strips_across_, column, std::min(width_, work_.inner - column)},
             std::max<int64_t>(begin - index * rows, 0), std::min(end - index * rows, rows));
      }
    });
  }

  void AddLevel() {
    const size_t below = levels_.size() - 1;
    const int64_t length = levels_[below].length / kFanIn;
    std::byte* const data = pyramid_
                                .emplace_back(std::make_unique_for_overwrite<std::byte[]>(
                                    work_.outer * length * work_.inner * loops_.size))
                                .get();
    ForEach(length, kFanIn, [&](const Strip& strip, int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        Absorb(below, strip, i * kFanIn, (i + 1) * kFanIn,
               data + PositionOf(strip, length, i) * loops_.size, true);
      }
    });
    levels_.push_back({data, length, loops_.size, loops_.partials});
  }

  void Absorb(size_t height, const Strip& strip, int64_t first, int64_t stop, std::byte* partials,
              bool fresh) const {
    const Level& level = levels_[height];
    if (first == stop) return;
    const std::byte* const from = level.data + PositionOf(strip, level.length, first) * level.size;
    if (extreme_ != nullptr && stop - first >= kBlock) {
      std::array<std::byte, kLineBytes> found;
      if (extreme_(found.data(), from, stop - first)) {
        return level.absorb(partials, fresh, found.data(), size_, 1, 1);
      }
    }
    level.absorb(partials, fresh, from, work_.inner * level.size, stop - first, strip.width);
  }

  void FoldRange(size_t height, const Strip& strip, int64_t first, int64_t stop,
                 std::byte* partials, bool fresh) const {
    if (stop - first < kLongRange || height + 1 == levels_.size())
      return Absorb(height, strip, first, stop, partials, fresh);
    const int64_t low = (first + kFanIn - 1) / kFanIn;
    const int64_t high = stop / kFanIn;
    Absorb(height, strip, first, low * kFanIn, partials, fresh);
    FoldRange(height + 1, strip, low, high, partials, fresh && first == low * kFanIn);
    Absorb(height, strip, high * kFanIn, stop, partials, false);
  }

  const ReduceSegments& work_;
  const Crew& crew_;
  PartialLoops loops_;
  ExtremeLoop extreme_;
  int size_;
  int64_t width_;
  int64_t strips_across_;
  std::vector<Level> levels_;
  std::vector<std::unique_ptr<std::byte[]>> pyramid_;
};

}  // namespace

template <>
Effort EffortOf(const ReduceSegments& work) {
  const double each = EntriesRead(work.length) + kSegmentOverhead;
  return EffortOf((work.length + work.count * each) * work.outer * work.inner, kTaskPoints);
}

template <>
void RunRoutine(const ReduceSegments& work, const Crew& crew) {
  SegmentFolder(work, crew).Run();
}

}  // namespace arrayd::kernels::cpu
