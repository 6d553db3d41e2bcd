#include <algorithm>
#include <bit>
#include <cstdlib>

#include "kernels/cpu/program/accumulator.h"
#include "kernels/cpu/program/evaluator.h"
#include "kernels/cpu/program/nest.h"
#include "kernels/cpu/runtime/allowance.h"
#include "kernels/cpu/runtime/kernel.h"
#include "kernels/cpu/runtime/tiling.h"

namespace arrayd::kernels::cpu {
namespace {

// A group of results with fewer points than this costs more to begin and end than to compute.
constexpr int64_t kMinGroupPoints = 512;
// Pieces are folded together in rounds of about this much memory, however many there are.
constexpr int64_t kRoundBytes = 512 << 10;
// A piece folds at least this many items, so that little is left for one thread to do afterwards.
constexpr int64_t kMinPieceLength = 64;

// In a fold that stays in the cache, so many bytes of results are taken side by side wherever they
// lie, which fills the vectors that combine them.
constexpr int64_t kCachedGroupBytes = 256;

// The values that a task is to fold, from machine code if there is any.
class Feed {
 public:
  Feed(const Schedule& schedule, const Arguments& arguments, const Traversal& traversal,
       const std::optional<Nest>& nest, Scratch& scratch)
      : nest_(nest) {
    if (nest) {
      const int rank = static_cast<int>(traversal.tile.size());
      values_ = scratch.Take(Product(traversal.tile, {0, rank}) * schedule.fold->value_size);
    } else {
      evaluator_.emplace(schedule, arguments, traversal, scratch);
    }
  }

  // In row-major order, and valid until the next call.
  const std::byte* Values(const Box& box) {
    if (evaluator_) return evaluator_->Values(box);
    nest_->Run(box, values_);
    return values_;
  }

 private:
  const std::optional<Nest>& nest_;
  std::optional<Evaluator> evaluator_;
  std::byte* values_ = nullptr;
};

// The results are cut into groups, each a box of the kept axes. A group is folded by one task, or
// if it is long, in pieces by many.
class FoldRun {
 public:
  FoldRun(const Schedule& schedule, Arguments& arguments)
      : schedule_(schedule),
        fold_(*schedule.fold),
        arguments_(arguments),
        rank_(static_cast<int>(arguments.shape.size())),
        kept_{0, rank_ - arguments.reduced_rank},
        reduced_{kept_.end, rank_},
        length_(Product(arguments.shape, reduced_)) {
    traversal_.tile.assign(rank_, 1);
    if (arguments.fold_is_inner || length_ == 1 || kept_.end == 0) {
      TileAlongRows();
    } else {
      TileAcrossRows(arguments);
    }
    result_tile_ = traversal_.tile;
    for (int axis = reduced_.begin; axis < reduced_.end; ++axis) result_tile_[axis] = 1;
    max_width_ = Product(traversal_.tile, kept_);
    nest_ = Nest::For(schedule, arguments, traversal_);
    if (!IsBrief(schedule, arguments)) {
      for (const AxisRange axes : {kept_, reduced_}) {
        for (int axis = axes.begin; axis < axes.end; ++axis) {
          if (traversal_.tile[axis] < arguments.shape[axis]) traversal_.advancing_axis = axis;
        }
      }
    }
  }

  void Run(const Crew& crew) const {
    const int64_t items_per_task =
        DivideRoundingUp(PointsPerTask(schedule_, arguments_, crew), max_width_);
    const int64_t piece_length = std::bit_ceil<uint64_t>(std::max(items_per_task, kMinPieceLength));
    if (whole_rows_ || length_ <= piece_length) {
      RunWholeGroups(crew, DivideRoundingUp(items_per_task, length_));
    } else {
      RunPieces(crew, piece_length);
    }
  }

 private:
  // A tile is several whole folds, or part of one.
  void TileAlongRows() {
    const int64_t capacity = schedule_.tile_points;
    FitTile(arguments_.shape, reduced_, capacity, 1, traversal_.tile);
    whole_rows_ = length_ <= capacity;
    if (whole_rows_) FitTile(arguments_.shape, kept_, capacity / length_, length_, traversal_.tile);
  }

  // A tile is a few positions of many folds side by side, so the reduced axes move to the outside.
  void TileAcrossRows(Arguments& arguments) {
    const auto rotate = [&](model::Dims& dims) {
      std::rotate(dims.begin(), dims.begin() + kept_.end, dims.end());
    };
    rotate(arguments.shape);
    for (Operand& operand : arguments.operands) rotate(operand.strides);
    reduced_ = {0, arguments.reduced_rank};
    kept_ = {reduced_.end, rank_};

    const int64_t capacity = schedule_.tile_points;
    const int64_t least = IsBrief(schedule_, arguments) ? kCachedGroupBytes / fold_.value_size : 1;
    const int64_t neighbours = std::min(std::max(NeighbouringResults(), least), capacity);
    const bool too_few = length_ < kMinGroupPoints && length_ * neighbours < kMinGroupPoints;
    FitTile(arguments.shape, kept_, too_few ? std::max(capacity / length_, neighbours) : neighbours,
            1, traversal_.tile);
    const int64_t width = Product(traversal_.tile, kept_);
    FitTile(arguments.shape, reduced_, capacity / width, width, traversal_.tile);
    folds_in_place_ =
        schedule_.is_copy && !fold_.search && fold_.pairs.across_runs != nullptr &&
        reduced_.end == 1 && width == traversal_.tile.back() && width >= kBlock &&
        arguments.operands[schedule_.loads[0].operand].strides.back() == fold_.value_size;
  }

  // How many results lie between two folded elements in memory, as the 4 do in [2,3,4] over axis 1.
  int64_t NeighbouringResults() const {
    int first = kept_.end - 1;
    const auto lies_within = [&](const Schedule::Port& load) {
      const model::Dims& strides = arguments_.operands[load.operand].strides;
      const int64_t between_folded = std::abs(strides[reduced_.end - 1]);
      return between_folded == 0 || std::abs(strides[first - 1]) < between_folded;
    };
    while (first > kept_.begin && std::ranges::all_of(schedule_.loads, lies_within)) --first;
    return Product(arguments_.shape, {first, kept_.end});
  }

  Grid Groups() const { return {arguments_.shape, traversal_.tile, kept_}; }

  Window Results() const {
    return {arguments_.operands[schedule_.stores[0].operand], fold_.result_size,
            *fold_.result_moves, arguments_.shape, result_tile_};
  }

  Accumulator MakeAccumulator(Scratch& scratch) const {
    return {fold_, Product(traversal_.tile, {0, rank_}), max_width_, scratch};
  }

  void Accumulate(Box& box, int64_t begin, int64_t end, Feed& feed,
                  Accumulator& accumulator) const {
    accumulator.Start(Product(box.extent, kept_), begin);
    if (folds_in_place_) {
      const Operand& rows = arguments_.operands[schedule_.loads[0].operand];
      box.start[0] = begin;
      return accumulator.AddSpaced(rows.data + box.Offset(rows.strides), rows.strides[0],
                                   end - begin);
    }
    Sweep sweep(arguments_.shape, traversal_.tile, reduced_, begin, end, box);
    while (const int64_t count = sweep.Next()) accumulator.Add(feed.Values(box), count);
  }

  void SetReducedExtents(const model::Dims& extents, Box& box) const {
    for (int axis = reduced_.begin; axis < reduced_.end; ++axis) box.extent[axis] = extents[axis];
  }

  void RunWholeGroups(const Crew& crew, int64_t groups_per_task) const {
    const Grid groups = Groups();
    const Window results = Results();
    const int64_t count = groups.count();
    crew.Run(DivideRoundingUp(count, groups_per_task), [&](int64_t task) {
      Scratch scratch;
      Feed feed(schedule_, arguments_, traversal_, nest_, scratch);
      Accumulator accumulator = MakeAccumulator(scratch);
      Box box(rank_);
      const int64_t first = task * groups_per_task;
      groups.Seek(first, box);
      for (int64_t left = std::min(groups_per_task, count - first); left > 0; --left) {
        const std::byte* folded = nullptr;
        if (whole_rows_) {
          SetReducedExtents(arguments_.shape, box);
          folded = accumulator.FoldRows(feed.Values(box), Product(box.extent, kept_), length_);
        } else {
          Accumulate(box, 0, length_, feed, accumulator);
          folded = accumulator.Finish();
        }
        SetReducedExtents(result_tile_, box);
        results.Scatter(box, folded, false);
        groups.Advance(box);
      }
    });
  }

  void RunPieces(const Crew& crew, int64_t piece_length) const {
    const Grid groups = Groups();
    const Window results = Results();
    const int64_t pieces_per_group = DivideRoundingUp(length_, piece_length);
    const int64_t count = groups.count() * pieces_per_group;
    // Whole lines, so that threads do not share them.
    const int64_t piece_bytes =
        DivideRoundingUp(Accumulator::PieceBytes(fold_, max_width_), kLineBytes) * kLineBytes;
    const int64_t seats = crew.pool == nullptr ? 1 : crew.pool->seats();
    const int64_t round_size = std::min(count, std::max(kRoundBytes / piece_bytes, 16 * seats));

    const Allowance allowance(crew, round_size * piece_bytes);
    Scratch outer_scratch;
    std::byte* const pieces = outer_scratch.Take(round_size * piece_bytes);
    Accumulator total(fold_, max_width_, max_width_, outer_scratch);
    Box group(rank_);
    for (int64_t first = 0; first < count; first += round_size) {
      const int64_t in_round = std::min(round_size, count - first);
      crew.Run(in_round, [&](int64_t task) {
        Scratch scratch;
        Feed feed(schedule_, arguments_, traversal_, nest_, scratch);
        Accumulator accumulator = MakeAccumulator(scratch);
        Box box(rank_);
        groups.Seek((first + task) / pieces_per_group, box);
        const int64_t begin = (first + task) % pieces_per_group * piece_length;
        Accumulate(box, begin, begin + std::min(piece_length, length_ - begin), feed, accumulator);
        accumulator.SavePiece(pieces + task * piece_bytes);
      });
      if (crew.cancelled) return;

      for (int64_t task = 0; task < in_round; ++task) {
        const int64_t piece = (first + task) % pieces_per_group;
        if (piece == 0) {
          groups.Seek((first + task) / pieces_per_group, group);
          total.Start(Product(group.extent, kept_), 0);
        }
        total.AddPiece(pieces + task * piece_bytes);
        if (piece == pieces_per_group - 1) results.Scatter(group, total.Finish(), false);
      }
    }
  }

  const Schedule& schedule_;
  const Schedule::Folding& fold_;
  const Arguments& arguments_;
  int rank_;
  AxisRange kept_;
  AxisRange reduced_;
  int64_t length_;  // How many points each result folds.
  Traversal traversal_;
  std::optional<Nest> nest_;
  model::Dims result_tile_;
  int64_t max_width_ = 0;    // The most results in a group.
  bool whole_rows_ = false;  // Whether a tile holds each of its folds as one dense row.
  // Whether a group's items are dense rows of the one operand, which need no tile.
  bool folds_in_place_ = false;
};

}  // namespace

void RunFold(const Schedule& schedule, Arguments& arguments, const Crew& crew) {
  FoldRun(schedule, arguments).Run(crew);
}

}  // namespace arrayd::kernels::cpu
