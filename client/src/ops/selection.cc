// Picking elements by their positions: take, put, nonzero and repeat.
#include "client/src/ops/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "arrayd/functions.h"
#include "arrayd/routines.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/masks.h"
#include "client/src/array/places.h"
#include "client/src/ops/lines.h"
#include "client/src/ops/out.h"
#include "client/src/ops/routine_call.h"
#include "client/src/transport/errors.h"
#include "client/src/transport/tracer.h"
#include "proto/model/infer.h"

namespace arrayd {
namespace client {
namespace {

using model::Layout;
using IndexLayouts = absl::InlinedVector<const Layout*, 4>;

// The daemon numbers axes by their place among the indices. Axes of length 1 in between, indexed
// by 0, make those numbers the user's.
std::pair<Array, std::vector<Array>> NumberedForUser(const Array& indexed, const Pickers& pickers) {
  Layout layout = LayoutOf("index", indexed);
  std::vector<Array> indices;
  Array zero;
  for (const Picker& picker : pickers) {
    while (std::ssize(indices) < picker.user_axis && layout.rank() < model::kMaxRank) {
      if (!zero.valid()) zero = client::SessionBeside(indexed).zeros({}, DType::int64);
      layout.shape.insert(layout.shape.begin() + indices.size(), 1);
      layout.strides.insert(layout.strides.begin() + indices.size(), 0);
      indices.push_back(zero);
    }
    indices.push_back(picker.positions);
  }
  return {zero.valid() ? ViewOf(indexed, std::move(layout)) : indexed, std::move(indices)};
}

IndexLayouts AddIndices(std::string_view caller, Placement& placement,
                        const std::vector<Array>& indices, model::Operation& operation) {
  IndexLayouts layouts;
  for (const Array& index : indices) {
    layouts.push_back(&AddOperand(caller, placement, index, operation));
  }
  return layouts;
}

// Waits for the count of a mask's nonzero elements unless it is known, and gives what `use` makes
// of the two.
Array WithCount(const Array& mask,
                absl::FunctionRef<Array(const Array& bools, int64_t count)> use) {
  const auto count_of = [](const Array& bools) {
    return bools.size() == 0 ? 0 : CountOfTrue(bools);
  };
  const ArrayState& state = *Access::State("nonzero", mask);
  if (const std::shared_ptr<MaskFacts> facts = FactsOf(state)) {
    const Array bools = mask.astype(DType::bool_, Order::c, /*copy=*/false);
    const int64_t count =
        facts->count != MaskFacts::kUncounted ? facts->count.load() : count_of(bools);
    Array result = use(bools, count);
    if (facts == FactsOf(state)) {
      facts->count = count;
      return result;
    }
  }
  // Somebody else may write the mask, which must not come between counting and using it.
  const Array copy = mask.astype(DType::bool_, Order::c);
  return use(copy, count_of(copy));
}

Array Flat(const Array& array) {
  return array.ndim() == 1 ? array : Array(array.reshape(array.size()));
}

}  // namespace

Array Gather(std::string_view caller, const Array& source, const Pickers& pickers) {
  const auto [numbered, indices] = NumberedForUser(source, pickers);
  const ArrayState& state = *Access::State(caller, numbered);
  model::Operation operation{.action = model::action::Take{}, .operands = {state.operand()}};
  Placement placement(state);
  const IndexLayouts layouts = AddIndices(caller, placement, indices, operation);
  return MakeArray(placement, operation, Check(caller, InferTake(state.layout, layouts)));
}

void Scatter(std::string_view caller, const Array& target, const Pickers& pickers,
             const Operand& values, std::optional<model::Op> combining) {
  const auto [numbered, indices] = NumberedForUser(target, pickers);
  const ArrayState& state = WritableState(caller, numbered);
  model::Operation operation{.action = model::action::Put{}};
  if (combining) operation.action = model::action::Combine{*combining};
  model::Scalar scalar;
  model::Argument argument;
  if (const Scalar* number = values.scalar()) {
    scalar = ToModel(*number);
    argument.scalar = &scalar;
    operation.operands.emplace_back(scalar);
  } else {
    argument.array = &AddOperand(caller, *state.connection, *values.array(), operation);
  }
  Placement placement(state);
  const IndexLayouts layouts = AddIndices(caller, placement, indices, operation);
  Check(caller, InferPut(state.layout, layouts, argument).status());
  SendWrite(state, operation);
}

Array FlatNonzero(const Array& mask) {
  return WithCount(mask, [](const Array& bools, int64_t count) {
    return CallRoutine("nonzero", model::action::Nonzero{count}, bools);
  });
}

Array Compressed(const Array& source, const Array& mask, int64_t count) {
  constexpr std::string_view kCaller = "slice";
  if (!Check(kCaller, Reshaped(LayoutOf(kCaller, source), {source.size()}, model::Order::kC))
           .copy_first) {
    return CallRoutine(kCaller, model::action::Compress{count}, Flat(source), {Flat(mask)});
  }
  return Gather(kCaller, source,
                Unravel(CallRoutine(kCaller, model::action::Nonzero{count}, mask), source.shape()));
}

Array Compressed(const Array& source, const Array& mask) {
  return WithCount(
      mask, [&](const Array& bools, int64_t count) { return Compressed(source, bools, count); });
}

int64_t CountOfTrue(const Array& mask) {
  const Tracer::Counting counting;
  return MaskedSum(mask).item<int64_t>();
}

Array MaskedSum(const Array& mask, const Array& source) {
  return AsScalarIfZeroDimensional(CallRoutine("sum", model::action::MaskedSum{}, Flat(mask),
                                               {source.valid() ? Flat(source) : source}));
}

Pickers Unravel(const Array& flat, const Shape& shape) {
  Pickers pickers(shape.size());
  Array rest = flat;
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    pickers[axis].positions = rest % shape[axis];
    rest = floor_divide(rest, shape[axis]);
  }
  pickers[0].positions = rest;
  return pickers;
}

Array MoveAxes(const Array& array, int from, int count, int to) {
  if (from == to || count == 0) return array;
  std::vector<int64_t> axes(array.ndim());
  std::iota(axes.begin(), axes.end(), 0);
  const auto first = axes.begin();
  if (from < to) {
    std::rotate(first + from, first + from + count, first + to + count);
  } else {
    std::rotate(first + to, first + from, first + from + count);
  }
  return array.transpose(std::move(axes));
}

}  // namespace client

namespace {

using client::Check;
using client::Gather;
using client::LayoutOf;
using client::Scatter;
using client::Throw;
using client::ToModel;

// An array and one of its axes, as NumPy reads an `axis` that may be absent.
struct Along {
  Array array;
  int axis;
  int64_t extent;
};

Along AlongAxis(std::string_view caller, const Array& array, std::optional<int64_t> axis) {
  const model::Layout& layout = LayoutOf(caller, array);
  const Array source = axis && layout.rank() > 0 ? array : array.reshape(layout.size());
  const int found = Check(caller, model::NormalizeAxis(axis.value_or(0), source.ndim()));
  return {source, found, source.shape()[found]};
}

int64_t ToInt64(const Scalar& number) {
  return std::get<int64_t>(Scalar(number, DType::int64).value());
}

// `numbers` as int64, if `can_cast` allows that.
Array Integers(std::string_view caller, const Session& session, const Operand& numbers,
               bool (*can_cast)(model::DType, model::DType)) {
  if (const Scalar* number = numbers.scalar()) return session.full({}, *number, DType::int64);
  const model::DType dtype = LayoutOf(caller, *numbers.array()).dtype;
  if (!can_cast(dtype, model::DType::kInt64)) {
    Throw(caller, model::ErrorKind::kType,
          fmt::format("needs integers that fit int64, not {}; convert them with astype",
                      Name(dtype)));
  }
  return numbers.array()->astype(DType::int64, Order::keep, /*copy=*/false);
}

// Brings positions into range as `mode` says. For `raise` that is left to the daemon.
Array Confined(std::string_view caller, const Operand& given, const Array& positions,
               IndexMode mode, int axis, int64_t extent) {
  if (mode == IndexMode::wrap) return positions % extent;
  if (mode == IndexMode::clip) return minimum(maximum(positions, 0), extent - 1);
  if (mode != IndexMode::raise) {
    Throw(caller, model::ErrorKind::kValue,
          fmt::format("{} is not an IndexMode", static_cast<int>(mode)));
  }
  if (const Scalar* number = given.scalar()) {
    Check(caller, model::CheckIndex(ToInt64(*number), axis, extent));
  }
  return positions;
}

Array Taken(std::string_view caller, const Along& along, const Array& positions) {
  const Array picked =
      Gather(caller, client::MoveAxes(along.array, along.axis, 1, 0), {{positions, along.axis}});
  return client::MoveAxes(picked, 0, positions.ndim(), along.axis)
      .astype(picked.dtype(), Order::c, /*copy=*/false);
}

// Exactly `count` values, or one, for put.
Array Cycled(const Array& values, int64_t count) {
  Array flat = values.reshape(values.size());
  if (flat.size() == 1) return flat;
  if (flat.size() >= count) return flat.slice(Slice{.stop = count});
  return flat.take(client::SessionBeside(flat).arange(count), 0, IndexMode::wrap);
}

[[noreturn]] void RefuseCounts() {
  Throw("repeat", model::ErrorKind::kValue,
        "no count may be negative, and their total must fit int64");
}

Array RepeatedEvenly(const Along& along, int64_t count) {
  if (along.extent == 0) return along.array.copy();
  if (count < 0) RefuseCounts();
  Shape shape = along.array.shape();
  Shape spread = shape;
  spread.insert(spread.begin() + along.axis + 1, count);
  const Array copies = expand_dims(along.array, along.axis + 1).broadcast_to(spread).copy();
  shape[along.axis] *= count;
  return copies.reshape(shape);
}

// For each place in the result of repeat, the position that it is copied from.
Array RepeatedPositions(const Array& given) {
  const Array counts = given.copy();
  const Array ends = client::Accumulated("repeat", counts, {model::ReduceOp::kSum});
  // A total that overflows first shows as a negative end.
  if (minimum(counts, ends).min().item<int64_t>() < 0) RefuseCounts();
  const auto total = ends.slice(-1).item<int64_t>();
  if (total == INT64_MAX) RefuseCounts();

  // Each position marks where its run starts. One with no run is overwritten by the next, or lands
  // on the extra place at the end.
  const Session session = client::SessionBeside(counts);
  const client::Draft marks(session.zeros(total + 1, DType::int64));
  marks.Put(ends - counts, session.arange(counts.size()));
  return client::Accumulated("repeat", marks.array(), {model::ReduceOp::kMax})
      .slice(Slice{.stop = total});
}

}  // namespace

Array Array::take(const Operand& indices, std::optional<std::int64_t> axis, IndexMode mode,
                  const Array& out) const {
  constexpr std::string_view kCaller = "take";
  const client::RunsOn guard(out);
  const Along along = AlongAxis(kCaller, *this, axis);
  const Array positions =
      Integers(kCaller, client::SessionBeside(*this), indices, model::CanCastSameKind);

  Shape shape = along.array.shape();
  const bool no_lines = std::count(shape.begin(), shape.begin() + along.axis, 0) > 0;
  const Shape picked = positions.shape();
  shape.insert(shape.erase(shape.begin() + along.axis), picked.begin(), picked.end());
  if (out.valid()) {
    const model::Layout& target = client::WritableState(kCaller, out).layout;
    client::CheckOutShape(kCaller, ToModel(shape), target.shape);
    // NumPy does ask this of the cast in the opposite direction.
    if (!CanCastSafely(target.dtype, ToModel(dtype()))) {
      client::RefuseOutDType(kCaller, ToModel(dtype()), target.dtype);
    }
  }
  if (along.extent == 0 && std::ranges::count(shape, 0) == 0) {
    Throw(kCaller, model::ErrorKind::kIndex, "cannot take elements from an axis of length 0");
  }
  if (no_lines || (along.extent == 0 && mode != IndexMode::raise)) {
    return client::Deliver(client::SessionBeside(*this).empty(shape, dtype()), out);
  }
  const Array confined = Confined(kCaller, indices, positions, mode, along.axis, along.extent);
  return client::Deliver(Taken(kCaller, along, confined), out);
}

void Array::put(const Operand& indices, const Operand& values, IndexMode mode) const {
  constexpr std::string_view kCaller = "put";
  const model::Layout& layout = client::WritableState(kCaller, *this).layout;
  const client::RunsOn guard(*this);
  Array positions = Integers(kCaller, client::SessionBeside(*this), indices, model::CanCastSafely);
  if (size() == 0 && positions.size() > 0) {
    Throw(kCaller, model::ErrorKind::kIndex, "cannot replace elements of an empty array");
  }
  const Array* list = values.array();
  if (list != nullptr && LayoutOf(kCaller, *list).size() == 0) return;
  positions = Confined(kCaller, indices, positions.reshape(positions.size()), mode, 0, size());
  const Array cycled = list != nullptr ? Cycled(*list, positions.size()) : Array();
  const Operand given = list != nullptr ? Operand(cycled) : values;

  if (!Check(kCaller, Reshaped(layout, {size()}, model::Order::kC)).copy_first) {
    return Scatter(kCaller, reshape(size()), {{positions}}, given);
  }
  if (mode == IndexMode::raise) {
    // Adds zeros, but fails on a position out of range while the error can still name it.
    const Array zeros = client::SessionBeside(*this).zeros({}, DType::int8).broadcast_to(size());
    positions = (positions + Gather(kCaller, zeros, {{positions}})) % size();
  }
  Scatter(kCaller, *this, client::Unravel(positions, shape()), given);
}

std::vector<Array> Array::nonzero() const {
  if (LayoutOf("nonzero", *this).rank() == 0) {
    Throw("nonzero", model::ErrorKind::kValue, "the array needs at least one axis");
  }
  std::vector<Array> positions;
  for (client::Picker& picker : client::Unravel(client::FlatNonzero(*this), shape())) {
    positions.push_back(std::move(picker.positions));
  }
  return positions;
}

Array Array::repeat(const Operand& counts, std::optional<std::int64_t> axis) const {
  constexpr std::string_view kCaller = "repeat";
  const Along along = AlongAxis(kCaller, *this, axis);
  if (const Scalar* count = counts.scalar()) return RepeatedEvenly(along, ToInt64(*count));

  const Array each = Integers(kCaller, client::SessionBeside(*this), counts, model::CanCastSafely);
  if (each.ndim() > 1 || (each.size() != 1 && each.size() != along.extent)) {
    Throw(kCaller, model::ErrorKind::kValue,
          fmt::format("an axis of length {} needs one count or that many, not shape {}",
                      along.extent, model::ToString(ToModel(each.shape()))));
  }
  if (along.extent == 0) return along.array.copy();
  if (each.size() == 1) return RepeatedEvenly(along, each.item<int64_t>());
  return Taken(kCaller, along, RepeatedPositions(each));
}

}  // namespace arrayd
