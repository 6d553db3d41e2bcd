#include "kernels/cpu/program/nest.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/cpu/compiled/code_cache.h"

namespace arrayd::kernels::cpu {
namespace {

using Rows = NestForm::Rows;

constexpr int kFewestLanes = 4;
// The interpreter, which joins rows, is quicker on shorter ones.
constexpr int64_t kFewestColumns = 3;
// From this many vectors, a row gains more from aligned stores than a partial vector costs.
constexpr int64_t kAlignedVectors = 16;
// A processor stops prefetching by itself while a tile is being folded. That matters for operands
// that add up to this, which are unlikely to be in a cache.
constexpr double kPrefetchedBytes = 16 << 20;

// The last axis before `end` that tiles span, or -1.
int SpannedBefore(const model::Dims& tile, int end) {
  for (int axis = end - 1; axis >= 0; --axis) {
    if (tile[axis] > 1) return axis;
  }
  return -1;
}

bool IsAliased(const Schedule& schedule, const Arguments& arguments, int operand) {
  return std::ranges::any_of(schedule.loads, [&](const Schedule::Port& load) {
    return arguments.operands[load.operand].data == arguments.operands[operand].data;
  });
}

// For rows along `axis`. One lane means that most operands take a cache line for each element, so
// that gathering them into vectors would cost more than the arithmetic.
std::optional<NestForm> ChooseForm(const Schedule& schedule, const Arguments& arguments,
                                   const Traversal& traversal, int axis) {
  NestForm form;
  int dense = 0;
  int near = 0;
  int far = 0;
  int64_t dense_bytes = 0;
  const auto count = [&](const Schedule::Port& port) {
    const int64_t stride = arguments.operands[port.operand].strides[axis];
    const int size = schedule.values[port.value].size;
    ++(stride == size ? dense : std::abs(stride) < kLineBytes ? near : far);
    if (stride == size) dense_bytes += size;
  };
  for (const Schedule::Port& load : schedule.loads) {
    if (arguments.operands[load.operand].strides[axis] == 0) {
      form.uniform |= uint64_t{1} << load.operand;
    } else {
      count(load);
    }
  }
  if (!schedule.fold) std::ranges::for_each(schedule.stores, count);
  if (near + far > 0) {
    return far >= dense + near && !schedule.fold ? std::optional(NestForm{}) : std::nullopt;
  }

  const int64_t columns = traversal.tile[axis];
  if (columns < kFewestColumns) return std::nullopt;
  form.lanes = kCompiledVectorBytes / std::max(schedule.code->widest_size(), 4);
  while (form.lanes > kFewestLanes && columns <= form.lanes / 2) form.lanes /= 2;
  if (columns <= form.lanes) return form;

  const auto points = static_cast<double>(PointsOf(arguments));
  form.prefetches = schedule.fold && points * static_cast<double>(dense_bytes) >= kPrefetchedBytes;
  form.rows =
      columns < kAlignedVectors * form.lanes || schedule.fold ? Rows::kShort : Rows::kAligned;
  if (form.rows == Rows::kAligned && traversal.streams_stores &&
      !IsAliased(schedule, arguments, schedule.stores[0].operand)) {
    form.rows = Rows::kStreamed;
  }
  return form;
}

}  // namespace

std::optional<Nest> Nest::For(const Schedule& schedule, const Arguments& arguments,
                              const Traversal& traversal) {
  if (schedule.code == nullptr || !schedule.code->may_compile()) return std::nullopt;
  const model::Dims& tile = traversal.tile;
  const int last = SpannedBefore(tile, static_cast<int>(tile.size()));
  if (last < 0) return std::nullopt;
  const std::optional<NestForm> form = ChooseForm(schedule, arguments, traversal, last);
  if (!form) return std::nullopt;

  Nest nest(schedule, arguments);
  nest.code_ = schedule.code->Get(
      *form, static_cast<double>(PointsOf(arguments)) * static_cast<double>(schedule.picoseconds));
  if (nest.code_ == nullptr) return std::nullopt;
  nest.column_axis_ = form->lanes == 1 ? -1 : last;
  nest.row_axis_ = form->lanes == 1 ? last : SpannedBefore(tile, last);
  nest.plane_axis_ = SpannedBefore(tile, nest.row_axis_);
  return nest;
}

void Nest::Run(const Box& box, std::byte* values) const {
  const int outer_rank = std::max(plane_axis_, 0);
  const int64_t count = Product(box.extent, {0, outer_rank});
  if (count == 1) return RunPlanes(box, box.start, values);
  const int64_t value_bytes =
      schedule_->values[schedule_->stores[0].value].size *
      Product(box.extent, {outer_rank, static_cast<int>(box.extent.size())});
  model::Dims start = box.start;
  for (int64_t i = 0; i < count; ++i) {
    RunPlanes(box, start, values == nullptr ? nullptr : values + i * value_bytes);
    for (int axis = outer_rank - 1; axis >= 0; --axis) {
      if (++start[axis] < box.start[axis] + box.extent[axis]) break;
      start[axis] = box.start[axis];
    }
  }
}

void Nest::RunPlanes(const Box& box, const model::Dims& start, std::byte* values) const {
  const auto along = [](const model::Dims& dims, int axis, int64_t otherwise) {
    return axis < 0 ? otherwise : dims[axis];
  };
  NestCall call;
  call.planes = along(box.extent, plane_axis_, 1);
  call.rows = along(box.extent, row_axis_, 1);
  call.columns = along(box.extent, column_axis_, 1);
  call.scalars = arguments_->scalars.data();
  NestCall::Cursor* cursor = call.operands.data();
  for (const Operand& operand : arguments_->operands) {
    const int64_t row_step = along(operand.strides, row_axis_, 0);
    *cursor++ = {operand.data + Offset(start, operand.strides), row_step,
                 along(operand.strides, plane_axis_, 0) - call.rows * row_step};
  }
  if (values != nullptr) {
    const Schedule::Port& store = schedule_->stores[0];
    call.operands[store.operand] = {values, call.columns * schedule_->values[store.value].size, 0};
  }
  code_->Run(call);
}

}  // namespace arrayd::kernels::cpu
