#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/cuda/program/launch_plan.h"
#include "kernels/cuda/program/signature.h"
#include "kernels/cuda/program/space.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

constexpr int kTilePoints = kTileSide * kTileSide;
constexpr int kMaxUnroll = kTilePoints / kBlockThreads;
// A kernel may declare 48 KiB of shared memory.
constexpr int kMaxStagedBytes = 40 << 10;

// Nests the axes as they lie in the memory of `operand`. Points are independent, so any order does.
void SortAxes(Arguments& arguments, int operand) {
  const model::Dims& strides = arguments.operands[operand].strides;
  const auto coarser = [](int64_t a, int64_t b) { return std::abs(a) > std::abs(b); };
  if (std::ranges::is_sorted(strides, coarser)) return;
  model::Axes order(strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, coarser, [&](int axis) { return strides[axis]; });
  const auto permute = [&](model::Dims& dims) {
    const model::Dims before = dims;
    for (size_t i = 0; i < order.size(); ++i) dims[i] = before[order[i]];
  };
  permute(arguments.shape);
  for (Operand& each : arguments.operands) permute(each.strides);
}

// The axis on which `operand` takes its shortest steps, unless that is the last or it stands still
// on the last.
int TransposedAxis(const Space& space, size_t operand) {
  int best = -1;
  int64_t shortest = std::abs(space.back().strides[operand]);
  for (int axis = 0; axis + 1 < std::ssize(space); ++axis) {
    const int64_t step = std::abs(space[axis].strides[operand]);
    if (step != 0 && step < shortest && space[axis].extent >= kTileSide / 2) {
      best = axis;
      shortest = step;
    }
  }
  return best;
}

Axis AcrossTiles(Axis axis) {
  axis.extent = DivideRoundingUp(axis.extent, kTileSide);
  for (int64_t& stride : axis.strides) stride = axis.extent == 1 ? 0 : stride * kTileSide;
  return axis;
}

class MapPlan final : public LaunchPlan {
 public:
  MapPlan(const Program& program, Arguments arguments, LaunchLimits limits) : limits_(limits) {
    const Signature signature = SignatureOf(program);
    CollapseAxes(arguments);
    SortAxes(arguments, program.stores[0].operand);
    CollapseAxes(arguments);
    point_cost_ = CostPerPoint(signature, arguments);
    Space outer = SpaceOf(arguments, 0, std::ssize(arguments.shape));
    Space inner;
    row_length_ = outer.back().extent;

    if (PointsIn(outer) <= kMaxUntunedPoints) {
      PadRank(outer, kUntunedRank);
    } else if (!TryTiles(signature, outer, inner)) {
      ChoosePackets(signature, arguments, outer);
    }
    variant_.outer_rank = outer.size();
    variant_.inner_rank = inner.size();
    variant_.wide_index = NeedsWideIndex(signature, outer, inner);
    positions_ = PointsIn(outer);
    bindings_ = MakeBindings(signature, arguments, outer, inner, variant_.wide_index);
  }

  std::span<const Variant> variants() const override { return {&variant_, 1}; }
  int64_t scratch_bytes() const override { return 0; }

  absl::Status Run(std::byte* /*scratch*/, LaunchSink sink) override {
    const bool tiled = variant_.family == Family::kTiles;
    const int64_t cost_each = point_cost_ * (tiled ? kTilePoints : 1);
    const int64_t per_block = tiled ? 1 : kBlockThreads * variant_.width * variant_.unroll;
    const int64_t slice = TasksPerSlice(limits_, positions_, cost_each, per_block);
    for (int64_t first = 0; first < positions_;) {
      const int64_t count = std::min(positions_ - first, slice);
      const TileWork tiles{static_cast<Field>(first), static_cast<Field>(first + count)};
      const MapWork packets{tiles.first, tiles.end, static_cast<Field>(row_length_)};
      ARRAYD_RETURN_IF_ERROR(sink({
          .cost = count * cost_each,
          .blocks =
              static_cast<unsigned>(std::min(DivideRoundingUp(count, per_block), limits_.blocks)),
          .threads_x = kBlockThreads,
          .work = tiled ? static_cast<const void*>(&tiles) : &packets,
          .bindings = bindings_.data(),
      }));
      first += count;
    }
    return absl::OkStatus();
  }

 private:
  // If inputs are transposed, makes `outer` count tiles and `inner` their rows and columns.
  bool TryTiles(const Signature& signature, Space& outer, Space& inner) {
    if (row_length_ < kTileSide / 2) return false;
    int row_axis = -1;
    int staged_bytes = 0;
    for (size_t i = 0; i < signature.operands.size(); ++i) {
      if (signature.operands[i].role != Role::kLoaded) continue;
      const int axis = TransposedAxis(outer, i);
      const int bytes = kTileSide * (kTileSide + 1) * signature.operands[i].size;
      if (axis < 0 || (row_axis >= 0 && axis != row_axis)) continue;
      if (staged_bytes + bytes > kMaxStagedBytes) continue;
      row_axis = axis;
      staged_bytes += bytes;
      variant_.staged |= uint64_t{1} << i;
    }
    if (row_axis < 0) return false;

    inner = {outer[row_axis], outer.back()};
    outer.pop_back();
    outer.erase(outer.begin() + row_axis);
    for (const Axis& axis : inner) outer.push_back(AcrossTiles(axis));
    variant_.family = Family::kTiles;
    variant_.unroll = PointsPerThread(signature, kMaxUnroll);
    return true;
  }

  // Pads the rows of `space` to whole packets.
  void ChoosePackets(const Signature& signature, const Arguments& arguments, Space& space) {
    const int largest = std::ranges::max(signature.operands, {}, &OperandUse::size).size;
    const int width = PointsPerThread(signature, kWidestAccess / largest);
    // A partial packet moves element by element, which only a long row makes up for.
    if (row_length_ % width == 0 || row_length_ >= kWarpThreads * width) {
      TryPacking(signature, arguments, space, {}, width, /*stores_packets=*/true, variant_);
    }
    if (!variant_.packed) variant_.unroll = std::min(width, kMaxUnroll);
    space.back().extent = RoundUp(row_length_, variant_.width);
  }

  LaunchLimits limits_;
  Variant variant_;
  int64_t point_cost_ = 0;
  int64_t positions_ = 0;
  int64_t row_length_ = 0;
  std::vector<Field> bindings_;
};

}  // namespace

std::unique_ptr<LaunchPlan> PlanMap(const Program& program, Arguments arguments,
                                    LaunchLimits limits) {
  return std::make_unique<MapPlan>(program, std::move(arguments), limits);
}

}  // namespace arrayd::kernels::cuda
