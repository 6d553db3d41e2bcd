#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "kernels/cuda/program/fold_order.h"
#include "kernels/cuda/program/launch_plan.h"
#include "kernels/cuda/program/signature.h"
#include "kernels/cuda/program/space.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

constexpr int kScratchAlignment = 256;

// Bounds the registers of a thread's packets of partial results. A multiple of this many results or
// points always starts a packet.
int MaxWidth(int partial_size) {
  return std::min<int>(std::bit_floor<unsigned>(64 / partial_size), kWidestAccess);
}

// A pass, and how it is launched.
struct Stage {
  FoldPass pass;
  std::vector<Field> bindings;
  // The first stage evaluates the program. A later one reads `span` partial results of each result
  // at a time from its own part of the scratch memory.
  int64_t span = 0;
  int64_t scratch_offset = 0;
  int64_t result_step = 0;  // In partial results, as is the next.
  int64_t position_step = 0;
  int short_rows_per_task = 0;
  int64_t point_cost = 0;
};

int ShortRowsPerTask(int value_size, int64_t length) {
  const int fitting = kShortRowsBytes / std::max(value_size, 4) / length;
  const int unit = MaxWidth(value_size);
  return fitting / unit * unit;
}

// All the axes as one space, merged across the start of the reduced ones if the inputs allow.
Space FlatSpace(Arguments arguments, int stored) {
  std::ranges::fill(arguments.operands[stored].strides, 0);
  arguments.reduced_rank = 0;
  CollapseAxes(arguments);
  return SpaceOf(arguments, 0, std::ssize(arguments.shape));
}

// Keeps only the strides of `operand`.
Space SpaceOfOnly(Space space, int operand) {
  for (Axis& axis : space) {
    for (int i = 0; i < std::ssize(axis.strides); ++i) {
      if (i != operand) axis.strides[i] = 0;
    }
  }
  return space;
}

// Results are folded a batch at a time, and a batch is folded depth first: a stage has the stage
// before it fill its scratch memory, consumes that, and repeats. So scratch memory is bounded, and
// neither its size nor the slices affect the order of combining.
class FoldPlan final : public LaunchPlan {
 public:
  FoldPlan(const Program& program, Arguments arguments, LaunchLimits limits) : limits_(limits) {
    const Signature signature = SignatureOf(program);
    partial_size_ = signature.partial_size;
    CollapseAxes(arguments);
    const int kept_rank = std::ssize(arguments.shape) - arguments.reduced_rank;
    results_ = PointsIn(SpaceOf(arguments, 0, kept_rank));
    const int64_t length = PointsIn(SpaceOf(arguments, kept_rank, std::ssize(arguments.shape)));
    for (const FoldPass& pass : OrderFold(arguments.fold_is_inner, signature.value_size,
                                          partial_size_, results_, length)) {
      stages_.push_back({.pass = pass});
    }
    // The order of combining fixes what a block folds at a time, however costly that is.
    const int64_t block_points =
        std::max<int64_t>(stages_[0].pass.chunk_length(), kBlockThreads * kRunLength);
    slice_points_ = std::max(limits.slice_cost / CostPerPoint(signature, arguments),
                             limits.multiprocessors * block_points);
    DivideScratch();

    const int stored = program.stores[0].operand;
    Specialise(stages_[0], signature, arguments, stored, /*merges=*/false);
    for (size_t i = 1; i < stages_.size(); ++i) {
      Specialise(stages_[i], MergeSignatureOf(program),
                 MergeArguments(stages_[i], arguments, stored), /*stored=*/1, /*merges=*/true);
    }
  }

  std::span<const Variant> variants() const override {
    return {variants_.data(), variants_.size()};
  }
  int64_t scratch_bytes() const override { return scratch_bytes_; }
  void MirrorFold(std::byte* host) override { mirror_ = std::bit_cast<uintptr_t>(host); }

  absl::Status Run(std::byte* scratch, LaunchSink sink) override {
    for (int64_t first = 0; first < results_;) {
      const Batch batch{first, std::min(batch_, results_ - first),
                        std::bit_cast<uintptr_t>(scratch), sink};
      ARRAYD_RETURN_IF_ERROR(Produce(batch, std::ssize(stages_) - 1, 0, 1));
      first += batch.results;
    }
    return absl::OkStatus();
  }

 private:
  struct Batch {
    int64_t first_result;
    int64_t results;
    uintptr_t scratch;
    LaunchSink sink;
  };

  void DivideScratch() {
    const auto chunk_of = [](const Stage& stage) {
      return std::min(stage.pass.length, stage.pass.chunk_length());
    };
    const int64_t merging_stages = std::max<int64_t>(std::ssize(stages_) - 1, 1);
    const int64_t share =
        (limits_.scratch_bytes / merging_stages - kScratchAlignment) / partial_size_;
    const bool by_columns = stages_[0].pass.family == Family::kFoldColumns;
    const int64_t packet = by_columns ? MaxWidth(partial_size_) : 1;
    const auto capacity_of = [&](const Stage& stage) {
      return std::max(share, packet * chunk_of(stage));
    };

    int64_t most = slice_points_ / chunk_of(stages_[0]);
    for (size_t i = 1; i < stages_.size(); ++i) {
      most = std::min(most, capacity_of(stages_[i]) / chunk_of(stages_[i]));
    }
    batch_ = RoundUp(results_, packet) <= most ? results_ : std::bit_floor<uint64_t>(most);

    const int64_t padded_batch = RoundUp(batch_, packet);
    for (size_t i = 1; i < stages_.size(); ++i) {
      Stage& stage = stages_[i];
      const int64_t fitting = capacity_of(stage) / padded_batch;
      const int64_t chunk = stage.pass.chunk_length();
      stage.span = stage.pass.length <= fitting ? stage.pass.length : fitting / chunk * chunk;
      stage.result_step = by_columns ? 1 : stage.span;
      stage.position_step = by_columns ? padded_batch : 1;
      stage.scratch_offset = scratch_bytes_;
      scratch_bytes_ += RoundUp(padded_batch * stage.span * partial_size_, kScratchAlignment);
    }
  }

  // Describes the partial results as if all were in memory at once. Launch moves the operand's
  // address so that those at hand fall on the scratch memory.
  Arguments MergeArguments(const Stage& stage, const Arguments& arguments, int stored) const {
    const int kept_rank = std::ssize(arguments.shape) - arguments.reduced_rank;
    Arguments merge{.shape = arguments.shape, .reduced_rank = 1};
    merge.shape.resize(kept_rank);
    merge.shape.push_back(stage.pass.length);

    Operand partials{.strides = model::Dims(kept_rank + 1)};
    partials.strides[kept_rank] = stage.position_step * partial_size_;
    int64_t stride = stage.result_step * partial_size_;
    for (int axis = kept_rank - 1; axis >= 0; --axis) {
      partials.strides[axis] = stride;
      if (axis > 0) stride *= merge.shape[axis];
    }
    Operand result = arguments.operands[stored];
    result.strides.resize(kept_rank);
    result.strides.push_back(0);
    merge.operands = {partials, result};
    CollapseAxes(merge);
    return merge;
  }

  void Specialise(Stage& stage, const Signature& signature, const Arguments& arguments, int stored,
                  bool merges) {
    const int rank = std::ssize(arguments.shape);
    Space outer = SpaceOf(arguments, 0, rank - arguments.reduced_rank);
    Space inner = SpaceOf(arguments, rank - arguments.reduced_rank, rank);
    Variant variant{.family = stage.pass.family, .merges = merges};
    if (variant.family == Family::kFoldShortRows) {
      outer = SpaceOfOnly(std::move(outer), stored);
      inner = FlatSpace(arguments, stored);
      stage.short_rows_per_task = ShortRowsPerTask(signature.value_size, stage.pass.length);
    }

    if (stage.pass.untuned) {
      PadRank(outer, kUntunedRank - 1);
      PadRank(inner, kUntunedRank - 1);
    } else {
      if (!merges) ChoosePackets(stage.pass, signature, arguments, outer, inner, variant);
      const int points = PointsPerThread(signature, kGroupLength * variant.width);
      variant.unroll = std::max(points / variant.width, 1);
    }
    stage.point_cost = CostPerPoint(signature, arguments);
    variant.outer_rank = outer.size();
    variant.inner_rank = inner.size();
    variant.wide_index = NeedsWideIndex(signature, outer, inner);
    stage.bindings = MakeBindings(signature, arguments, outer, inner, variant.wide_index);
    variants_.push_back(variant);
  }

  static void ChoosePackets(const FoldPass& pass, const Signature& signature,
                            const Arguments& arguments, const Space& outer, const Space& inner,
                            Variant& variant) {
    int largest = signature.input_bytes == 0 ? signature.value_size : 1;
    for (const OperandUse& use : signature.operands) {
      if (use.role == Role::kLoaded) largest = std::max(largest, use.size);
    }
    int width = std::min(kWidestAccess / largest, MaxWidth(signature.partial_size));
    if (pass.family == Family::kFoldRows) width = std::min(width, pass.lanes / kWarpThreads);
    width = PointsPerThread(signature, width);

    const bool by_columns = pass.family == Family::kFoldColumns;
    const Space& along = by_columns ? outer : inner;
    // Only the very last packet may be partial.
    if (along.size() > 1 && along.back().extent % width != 0) return;
    TryPacking(signature, arguments, along, by_columns ? inner : outer, width,
               /*stores_packets=*/by_columns, variant);
  }

  // Has stage `index` yield `chunks` partial results for each result, at the start of the next
  // stage's scratch memory. The last stage stores its only chunk instead.
  absl::Status Produce(const Batch& batch, int index, int64_t first_chunk, int64_t chunks) {
    const Stage& stage = stages_[index];
    const int64_t chunk_length = stage.pass.chunk_length();
    const int64_t most = index == 0
                             ? std::max<int64_t>(slice_points_ / batch.results / chunk_length, 1)
                             : DivideRoundingUp(stage.span, chunk_length);
    const int64_t at_once = DivideRoundingUp(chunks, DivideRoundingUp(chunks, most));
    for (int64_t done = 0; done < chunks; done += at_once) {
      const int64_t count = std::min(at_once, chunks - done);
      const int64_t start = (first_chunk + done) * chunk_length;
      const int64_t length = std::min(count * chunk_length, stage.pass.length - start);
      if (index > 0) ARRAYD_RETURN_IF_ERROR(Produce(batch, index - 1, start, length));
      ARRAYD_RETURN_IF_ERROR(Launch(batch, index, first_chunk + done, length, done));
    }
    return absl::OkStatus();
  }

  // Folds `length` values of each result, from the start of `first_chunk`. Their partial results
  // follow `done` others.
  absl::Status Launch(const Batch& batch, int index, int64_t first_chunk, int64_t length,
                      int64_t done) {
    Stage& stage = stages_[index];
    const Variant& variant = variants_[index];
    const FoldPass& pass = stage.pass;
    FoldWork work{.first_result = static_cast<Field>(batch.first_result),
                  .results = static_cast<Field>(batch.results),
                  .first_chunk = static_cast<Field>(first_chunk),
                  .length = static_cast<Field>(pass.length),
                  .lanes = static_cast<Field>(pass.lanes),
                  .mirror = mirror_};
    if (index > 0) {
      const Field skipped = work.first_result * stage.result_step +
                            work.first_chunk * pass.chunk_length() * stage.position_step;
      stage.bindings[0] = batch.scratch + stage.scratch_offset - skipped * partial_size_;
    }
    if (index + 1 < std::ssize(stages_)) {
      const Stage& next = stages_[index + 1];
      work.partials =
          batch.scratch + next.scratch_offset + done * next.position_step * partial_size_;
      work.pitch = pass.family == Family::kFoldColumns ? next.position_step : next.result_step;
    }

    KernelLaunch launch{.variant = index,
                        .cost = batch.results * length * stage.point_cost,
                        .work = &work,
                        .bindings = stage.bindings.data()};
    const int64_t chunks = DivideRoundingUp(length, pass.chunk_length());
    int64_t split = 0;
    if (pass.family == Family::kFoldRows) {
      launch.threads_x = std::min(pass.lanes / variant.width, kBlockThreads);
      split = chunks;
      work.tasks = batch.results * chunks;
    } else if (pass.family == Family::kFoldShortRows) {
      launch.threads_x = kBlockThreads;
      split = stage.short_rows_per_task;
      work.tasks = DivideRoundingUp(batch.results, split);
    } else {
      const int64_t packets = DivideRoundingUp(batch.results, variant.width);
      launch.threads_x = std::min<int64_t>(packets, kBlockThreads / pass.lanes);
      launch.threads_y = pass.lanes;
      split = DivideRoundingUp(packets, launch.threads_x);
      work.tasks = split * chunks;
    }
    work.split = MakeDivider(split, variant.wide_index);
    launch.blocks = std::min<int64_t>(work.tasks, limits_.blocks);
    return batch.sink(launch);
  }

  LaunchLimits limits_;
  int partial_size_ = 0;
  int64_t results_ = 0;
  int64_t slice_points_ = 0;  // Of the first stage.
  int64_t batch_ = 0;
  int64_t scratch_bytes_ = 0;
  Field mirror_ = 0;
  absl::InlinedVector<Stage, 3> stages_;
  absl::InlinedVector<Variant, 3> variants_;
};

}  // namespace

std::unique_ptr<LaunchPlan> PlanFold(const Program& program, Arguments arguments,
                                     LaunchLimits limits) {
  return std::make_unique<FoldPlan>(program, std::move(arguments), limits);
}

}  // namespace arrayd::kernels::cuda
