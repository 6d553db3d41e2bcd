#include "arrayd/kernel_value.h"
#include "client/src/array/arguments.h"
#include "client/src/ops/ufunc_row.h"
#include "client/src/tracing/trace.h"
#include "client/src/transport/errors.h"

namespace arrayd::kernel {

using client::Replay;
using client::Trace;

Value::Value(Place place)
    : trace_(Trace::Current(place).serial()),
      slot_(Trace::Current(place).NewSlot({.place = place, .is_assigned = true})) {}

Value::Value(const Scalar& number, Place place) : trace_(Trace::Current(place).serial()) {
  const auto constant = [number = client::ToModel(number)](Replay& replay) {
    return replay.builder().Constant(number);
  };
  slot_ = Trace::Current(place).Define(place, constant).slot_;
}

Value::Value(const Value& other, Place place) : trace_(other.trace_) {
  Trace& trace = Trace::Current(place);
  const int from = trace.SlotOf(other, place);
  slot_ = trace.Define(place, [from](Replay& replay) { return replay.Get(from); }).slot_;
}

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): that is a statement like any other.
Value& Value::operator=(const Value& other) & {
  Trace::Current({}).Assign(*this, other);
  return *this;
}

Value Value::astype(DType dtype, Place place) const {
  Trace& trace = Trace::Current(place);
  return trace.Define(place, [dtype, from = trace.SlotOf(*this, place)](Replay& replay) {
    return replay.builder().Cast(replay.Get(from), client::ToModel(dtype));
  });
}

Term::Term(const Value& value, Place place) : place_(place) {
  const Trace& trace = Trace::Current(place);
  slot_ = trace.SlotOf(value, place);
  statements_ = trace.script_.body.size();
  live_slots_ = trace.live_slots_.size();
}

Value Whole::operator[](std::initializer_list<Term> indices) const {
  const Place place = indices.size() > 0 ? Trace::PlaceOf(*indices.begin()) : Place();
  Trace& trace = Trace::Current(place);
  return trace.Define(
      place, [array = trace.SlotOf(*this, place), slots = Trace::SlotsOf(indices)](Replay& replay) {
        return replay.builder().Gather(replay.WholeAt(array), replay.Get(slots));
      });
}

Value Whole::shape(int axis, Place place) const {
  Trace& trace = Trace::Current(place);
  return trace.Define(place, [axis, slot = trace.SlotOf(*this, place)](Replay& replay) {
    const client::kernel::Whole array = replay.WholeAt(slot);
    return replay.builder().Extent(array,
                                   client::Check("shape", model::NormalizeAxis(axis, array.rank)));
  });
}

Value Whole::size(Place place) const {
  Trace& trace = Trace::Current(place);
  return trace.Define(place, [slot = trace.SlotOf(*this, place)](Replay& replay) {
    client::kernel::Builder& builder = replay.builder();
    const client::kernel::Whole array = replay.WholeAt(slot);
    client::kernel::Value size = builder.Extent(array, 0);
    for (int axis = 1; axis < array.rank; ++axis) {
      size = builder.Operate(model::Op::kMultiply, {size, builder.Extent(array, axis)});
    }
    return size;
  });
}

Value detail::Operate(std::string_view ufunc, std::initializer_list<Term> operands) {
  const Place place = Trace::PlaceOf(*(operands.end() - 1));
  return Trace::Current(place).Define(
      place, [op = client::FindUfunc(ufunc).op, slots = Trace::SlotsOf(operands)](Replay& replay) {
        return replay.builder().Operate(op, replay.Get(slots));
      });
}

Value detail::Apply(std::string_view ufunc, std::initializer_list<Term> operands, int result) {
  const Place place = Trace::PlaceOf(*operands.begin());
  return Trace::Current(place).Define(
      place, [ufunc, result, slots = Trace::SlotsOf(operands)](Replay& replay) {
        return replay.builder().Call(ufunc, replay.Get(slots))[result];
      });
}

}  // namespace arrayd::kernel
