#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "proto/ir/function.h"
#include "proto/model/layout.h"

// The status word of a user's kernel: zero, or the fault of one of its elements.
namespace arrayd::ir {

inline constexpr int kFaultIndexBits = 48;
inline constexpr int kFaultAxisBits = 3;
inline constexpr int64_t kMostFaultIndex = (int64_t{1} << (kFaultIndexBits - 1)) - 1;
static_assert(kMaxWholeRank <= 1 << kFaultAxisBits);
static_assert(kMaxStatements < 1 << (64 - kFaultIndexBits - kFaultAxisBits));

// `statement` is a kFail, a kLoop that met the limit, or a kGather with a bad `index` on `axis`.
constexpr uint64_t FaultWord(int statement, int axis = 0, int64_t index = 0) {
  const auto shown = static_cast<uint64_t>(std::clamp(index, -kMostFaultIndex, kMostFaultIndex));
  const uint64_t place = static_cast<uint64_t>(statement + 1) << kFaultAxisBits | axis;
  return place << kFaultIndexBits | (shown & ((uint64_t{1} << kFaultIndexBits) - 1));
}

// The error for a word other than zero. `shapes` has one for each parameter.
absl::Status DescribeFault(const Function& function, uint64_t word,
                           std::span<const model::Dims> shapes, int64_t most_steps);

}  // namespace arrayd::ir
