#include "kernels/cuda/program/space.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "absl/numeric/int128.h"
#include "kernels/cuda/program/cost.h"

namespace arrayd::kernels::cuda {
namespace {

// Kernels work out positions somewhat past the end before they compare them with it.
constexpr int64_t kMaxNarrowPoints = (int64_t{1} << 31) - (int64_t{1} << 20);

constexpr int kMaxUnrolledCost = 1000;
constexpr int kMaxInputBytesInHand = 256;

// For finding a point's operands, and for combining it in a fold.
constexpr int kInstructionsAroundPoint = 12;
// An operand up to this size comes from memory once, however often it is read.
constexpr double kCachedBytes = 16 << 20;

double BytesPerPoint(const OperandUse& use, const model::Dims& shape, const model::Dims& strides) {
  int64_t step = kSectorBytes;
  double elements = 1;
  double repeats = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] == 0 ? repeats : elements) *= static_cast<double>(shape[axis]);
    if (strides[axis] != 0) step = std::min(step, std::abs(strides[axis]));
  }
  const auto bytes = static_cast<double>(std::max<int64_t>(step, use.size));
  return use.role == Role::kStored || elements * bytes <= kCachedBytes ? bytes / repeats : bytes;
}

absl::int128 Reach(const Space& space, size_t operand) {
  absl::int128 reach = 0;
  for (const Axis& axis : space) {
    const absl::int128 span = absl::int128{axis.strides[operand]} * (axis.extent - 1);
    reach += span < 0 ? -span : span;
  }
  return reach;
}

bool StridesAreMultiples(std::span<const Axis> axes, size_t operand, int64_t unit) {
  return std::ranges::all_of(axes,
                             [&](const Axis& axis) { return axis.strides[operand] % unit == 0; });
}

}  // namespace

Space SpaceOf(const Arguments& arguments, int first, int end) {
  Space space(std::max(end - first, 1));
  for (int axis = first; axis < end; ++axis) space[axis - first].extent = arguments.shape[axis];
  for (const Operand& operand : arguments.operands) {
    for (int axis = first; axis < end; ++axis) {
      space[axis - first].strides.push_back(operand.strides[axis]);
    }
  }
  space[0].strides.resize(arguments.operands.size());
  return space;
}

void PadRank(Space& space, int rank) {
  Axis unit;
  unit.strides.resize(space[0].strides.size());
  while (std::ssize(space) < rank) space.insert(space.begin(), unit);
}

int64_t PointsIn(const Space& space) {
  int64_t points = 1;
  for (const Axis& axis : space) points *= axis.extent;
  return points;
}

bool NeedsWideIndex(const Signature& signature, const Space& outer, const Space& inner) {
  if (PointsIn(outer) > kMaxNarrowPoints || PointsIn(inner) > kMaxNarrowPoints) return true;
  for (size_t i = 0; i < signature.operands.size(); ++i) {
    const int64_t limit =
        int64_t{std::numeric_limits<int32_t>::max()} * signature.operands[i].alignment;
    if (Reach(outer, i) + Reach(inner, i) > limit) return true;
  }
  return false;
}

void TryPacking(const Signature& signature, const Arguments& arguments, const Space& along,
                const Space& other, int width, bool stores_packets, Variant& variant) {
  uint64_t broadcast = 0;
  for (size_t i = 0; i < signature.operands.size(); ++i) {
    const OperandUse& use = signature.operands[i];
    if (use.role != Role::kLoaded && !(use.role == Role::kStored && stores_packets)) continue;
    const int64_t stride = along.back().strides[i];
    if (use.role == Role::kLoaded && stride == 0) {
      broadcast |= uint64_t{1} << i;
      continue;
    }
    const int alignment = std::min(width * use.size, kWidestAccess);
    if (stride != use.size ||
        std::bit_cast<uintptr_t>(arguments.operands[i].data) % alignment != 0 ||
        !StridesAreMultiples({along.data(), along.size() - 1}, i, alignment) ||
        !StridesAreMultiples({other.data(), other.size()}, i, alignment)) {
      return;
    }
  }
  variant.packed = true;
  variant.width = width;
  variant.broadcast = broadcast;
}

int PointsPerThread(const Signature& signature, int wanted) {
  while (wanted > 1 && (wanted * signature.cost.instructions > kMaxUnrolledCost ||
                        wanted * signature.input_bytes > kMaxInputBytesInHand)) {
    wanted /= 2;
  }
  return wanted;
}

int64_t CostPerPoint(const Signature& signature, const Arguments& arguments) {
  double bytes = 0;
  for (size_t i = 0; i < signature.operands.size(); ++i) {
    const OperandUse& use = signature.operands[i];
    if (use.size > 0) bytes += BytesPerPoint(use, arguments.shape, arguments.operands[i].strides);
  }
  return CostOf(std::llround(bytes), kInstructionsAroundPoint + signature.cost.instructions +
                                         signature.cost.wide_instructions);
}

Divider MakeDivider(int64_t divisor, bool wide_index) {
  const auto d = static_cast<uint64_t>(divisor);
  const int shift = std::bit_width(d - 1);
  const absl::uint128 excess = (uint64_t{1} << shift) - d;
  return {d, absl::Uint128Low64((excess << (wide_index ? 64 : 32)) / d + 1),
          static_cast<Field>(shift)};
}

std::vector<Field> MakeBindings(const Signature& signature, const Arguments& arguments,
                                const Space& outer, const Space& inner, bool wide_index) {
  constexpr size_t kFieldsPerScalar = sizeof(model::Element) / sizeof(Field);
  const size_t operands = signature.operands.size();
  std::vector<Field> fields;
  fields.reserve(operands + (outer.size() + inner.size()) * (3 + operands) +
                 signature.scalars * kFieldsPerScalar);
  for (size_t i = 0; i < operands; ++i) {
    fields.push_back(std::bit_cast<uintptr_t>(arguments.operands[i].data));
  }
  for (const Space* space : {&outer, &inner}) {
    for (const Axis& axis : *space) {
      const Divider extent = MakeDivider(axis.extent, wide_index);
      fields.insert(fields.end(), {extent.divisor, extent.multiplier, extent.shift});
      for (size_t i = 0; i < operands; ++i) {
        fields.push_back(axis.strides[i] / signature.operands[i].alignment);
      }
    }
  }
  for (int i = 0; i < signature.scalars; ++i) {
    const auto slot = std::bit_cast<std::array<Field, kFieldsPerScalar>>(
        i < std::ssize(arguments.scalars) ? arguments.scalars[i] : model::Element{});
    fields.insert(fields.end(), slot.begin(), slot.end());
  }
  return fields;
}

}  // namespace arrayd::kernels::cuda
