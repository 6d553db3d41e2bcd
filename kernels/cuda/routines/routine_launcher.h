#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <string_view>
#include <utility>

#include "kernels/cuda/program/launch_plan.h"
#include "kernels/cuda/program/source.h"
#include "kernels/cuda/program/space.h"
#include "kernels/cuda/skeleton/routine_parameters.h"
#include "proto/model/error.h"

// What the plans of routines share: the host's side of skeleton/routine.cuh.
namespace arrayd::kernels::cuda {

inline Field FieldOf(const std::byte* data) { return std::bit_cast<uintptr_t>(data); }

inline Divider DividerOf(int64_t divisor) { return MakeDivider(divisor, /*wide_index=*/true); }

inline constexpr int64_t kWordBytes = sizeof(Field);

// Work in batches takes up to this many times LaunchLimits::scratch_bytes. A batch that took no
// more than a fold does would leave much of a large GPU idle.
inline constexpr int64_t kBatchScratchMultiple = 16;

// Lays out the parts of a routine's scratch memory.
class ScratchLayout {
 public:
  // Returns the part's offset.
  Field Add(int64_t bytes) {
    constexpr int64_t kAlignment = 256;
    return std::exchange(bytes_, bytes > 0 ? RoundUp(bytes_ + bytes, kAlignment) : bytes_);
  }

  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

static_assert(kMaxWalkedAxes == model::kMaxRank + 2);

inline Walk WalkOf(const Space& space) {
  Walk walk{};
  for (auto axis = space.rbegin(); axis != space.rend(); ++axis, ++walk.rank) {
    walk.axes[walk.rank].extent = DividerOf(axis->extent);
    std::ranges::copy(axis->strides, walk.axes[walk.rank].strides);
  }
  return walk;
}

inline std::string SourceOf(std::string_view skeleton, std::string_view definitions = "") {
  return fmt::format(R"(#include "kernels/cuda/skeleton/routine.cuh"
namespace arrayd::kernels::cuda {{ {} }}
#include "kernels/cuda/skeleton/{}.cuh"
)",
                     definitions, skeleton);
}

inline std::string Alias(std::string_view name, model::DType dtype) {
  return fmt::format("using {} = {};", name, TypeName(dtype));
}

inline model::DType UnsignedOfSize(int bytes) {
  using enum model::DType;
  constexpr std::array kTypes = {kUInt8, kUInt16, kUInt32, kUInt64};
  return kTypes[std::countr_zero(static_cast<unsigned>(bytes))];
}

inline bool IsSigned(model::DType dtype) { return model::KindOf(dtype) == model::Kind::kSigned; }

// Signed integers share the kernels of unsigned ones wherever they can.
inline model::DType WithoutSign(model::DType dtype) {
  return IsSigned(dtype) ? UnsignedOfSize(model::SizeOf(dtype)) : dtype;
}

// Defines Entry as the bits of a `dtype`, in words of its alignment.
inline std::string EntryOf(model::DType dtype) {
  const int word = model::AlignmentOf(dtype);
  return fmt::format("{} struct Entry {{ Word words[{}]; }};", Alias("Word", UnsignedOfSize(word)),
                     model::SizeOf(dtype) / word);
}

inline std::string ClearSource(model::DType entry = model::DType::kInt64) {
  return SourceOf("clear", EntryOf(entry));
}

struct Tasks {
  int64_t count = 0;
  int64_t cost_each = 1;
  int64_t per_block = kBlockThreads;
};

inline Tasks ClearTasks(int64_t count, int64_t entry_bytes = kWordBytes) {
  return {count, CostOf(entry_bytes, 8)};
}

// Turns tasks into launches.
struct Launcher {
  template <class Work>
  absl::Status Launch(int kernel, Work work, const Tasks& tasks, int64_t first, int64_t end) const {
    work.tasks = {static_cast<Field>(first), static_cast<Field>(end)};
    const int64_t blocks = std::min(DivideRoundingUp(end - first, tasks.per_block), limits.blocks);
    return sink({.variant = kernel,
                 .cost = (end - first) * tasks.cost_each,
                 .blocks = static_cast<unsigned>(blocks),
                 .threads_x = kBlockThreads,
                 .work = &work});
  }

  template <class Work>
  absl::Status InSlices(int kernel, const Work& work, const Tasks& tasks) const {
    const int64_t slice = TasksPerSlice(limits, tasks.count, tasks.cost_each, tasks.per_block);
    for (int64_t first = 0, end = 0; first < tasks.count; first = end) {
      end = first + std::min(slice, tasks.count - first);
      ARRAYD_RETURN_IF_ERROR(Launch(kernel, work, tasks, first, end));
    }
    return absl::OkStatus();
  }

  LaunchLimits limits;
  LaunchSink sink;
};

}  // namespace arrayd::kernels::cuda
