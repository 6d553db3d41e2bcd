#include "kernels/cuda/routines/user_kernel_plan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "kernels/cuda/routines/routine_launcher.h"
#include "kernels/cuda/routines/routine_plan.h"

namespace arrayd::kernels::cuda {
namespace {

static_assert(kMaxInnerAxes == model::kMaxRank - 1);

// For finding an element's arguments.
constexpr int kInstructionsPerAxis = 20;

// As UserBindings in skeleton/user_element.cuh has them.
std::vector<Field> BindingsOf(const UserKernel& work) {
  const std::vector<ir::Parameter>& parameters = work.function->function().parameters;
  absl::InlinedVector<const UserKernel::Argument*, 8> spread;
  absl::InlinedVector<const UserKernel::Argument*, 8> wholes;
  std::vector<Field> fields;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const UserKernel::Argument& argument = work.arguments[i];
    (parameters[i].whole_rank > 0 ? wholes : spread).push_back(&argument);
    if (parameters[i].whole_rank > 0) continue;
    auto scalar = std::bit_cast<std::array<Field, 2>>(argument.scalar);
    if (parameters[i].dtype == model::DType::kBool) scalar[0] = (scalar[0] & 0xFF) != 0 ? 1 : 0;
    const Operand& array = argument.array;
    fields.insert(fields.end(),
                  {FieldOf(array.data), array.data ? static_cast<Field>(array.strides[0]) : 0,
                   scalar[0], scalar[1]});
  }
  // C++ has no empty arrays.
  if (spread.empty()) fields.resize(4);
  if (wholes.empty()) fields.resize(fields.size() + 3);
  for (const auto* whole : wholes) fields.push_back(FieldOf(whole->array.data));
  for (const auto* whole : wholes) {
    for (size_t axis = 0; axis < whole->extents.size(); ++axis) {
      fields.push_back(whole->extents[axis]);
      fields.push_back(whole->array.data ? whole->array.strides[axis] : 0);
    }
  }
  for (const std::byte* result : work.results) fields.push_back(FieldOf(result));

  const size_t axis_fields = sizeof(Divider) / sizeof(Field) + std::max<size_t>(spread.size(), 1);
  size_t next = fields.size();
  fields.resize(next + kMaxInnerAxes * axis_fields);
  for (size_t axis = work.shape.size() - 1; axis > 0; --axis, next += axis_fields) {
    const Divider extent = DividerOf(work.shape[axis]);
    Field* field = std::ranges::copy(std::array{extent.divisor, extent.multiplier, extent.shift},
                                     &fields[next])
                       .out;
    for (const auto* argument : spread) {
      *field++ = argument->array.data ? argument->array.strides[axis] : 0;
    }
  }
  return fields;
}

int64_t CostOfAnElement(const UserKernel& work) {
  const ir::Function& function = work.function->function();
  int64_t bytes = 0;
  for (const int result : function.results)
    bytes += model::SizeOf(function.variables[result].dtype);
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    const Operand& array = work.arguments[i].array;
    if (function.parameters[i].whole_rank > 0 || array.data == nullptr) continue;
    bytes += static_cast<int64_t>(
        std::min<uint64_t>(model::Magnitude(array.strides.back()), kSectorBytes));
  }
  bytes += kSectorBytes * std::ranges::count(function.statements, ir::Statement::Kind::kGather,
                                             &ir::Statement::kind);
  // Most numbers in a user's kernel have 64 bits.
  return CostOf(bytes, 2 * work.function->steps_outside_loops() +
                           kInstructionsPerAxis * std::ssize(work.shape));
}

}  // namespace

UserKernelPlan::UserKernelPlan(const UserKernel& work, const Frame& frame, LaunchLimits limits,
                               int resident_blocks)
    : work_(work),
      limits_(limits),
      frame_bytes_(frame.words * kWordBytes * kBlockThreads),
      whole_{.tasks = {0, static_cast<Field>(work.points())},
             .inner_axes = work.shape.size() - 1,
             .status = FieldOf(work.status)},
      bindings_(BindingsOf(work)) {
  if (!pauses()) return;
  const int64_t most =
      std::max<int64_t>(std::min(limits.multiprocessors * resident_blocks,
                                 kBatchScratchMultiple * limits.scratch_bytes / frame_bytes_),
                        1);
  const int64_t needed = DivideRoundingUp(work.points(), kBlockThreads);
  // With an odd number, a block does not meet the same columns in every row of a wide array.
  blocks_ = needed <= most ? needed : (most - 1) | 1;
}

absl::Status UserKernelPlan::LaunchAll(LaunchSink sink) const {
  const auto with_bindings = [&](KernelLaunch launch) {
    launch.bindings = bindings_.data();
    return sink(launch);
  };
  return Launcher{limits_, with_bindings}.InSlices(0, whole_,
                                                   {work_.points(), CostOfAnElement(work_)});
}

absl::Status UserKernelPlan::LaunchSlice(bool is_first, std::byte* scratch, std::byte* report,
                                         LaunchSink sink) const {
  UserWork work = whole_;
  work.most_steps = work_.most_steps;
  // The clock wraps around, so only shorter times can be told.
  work.nanoseconds = std::clamp<int64_t>(limits_.slice_cost / limits_.multiprocessors / 1000, 1,
                                         std::numeric_limits<int32_t>::max() / 2);
  work.resumes = is_first ? 0 : 1;
  work.frames = FieldOf(scratch + kHeadBytes);
  work.rendezvous = FieldOf(scratch + offsetof(Head, rendezvous));
  work.report = FieldOf(report);
  return sink({.cost = limits_.slice_cost,
               .blocks = static_cast<unsigned>(blocks_),
               .threads_x = kBlockThreads,
               .work = &work,
               .bindings = bindings_.data()});
}

template <>
RoutinePlan PlanOne(const UserKernel& /*work*/, LaunchLimits /*limits*/) {
  return {.run = [](std::byte* /*scratch*/, LaunchSink /*sink*/) {
    return model::Error(model::ErrorKind::kUnsupported, "a user's kernel needs a UserKernelPlan");
  }};
}

}  // namespace arrayd::kernels::cuda
