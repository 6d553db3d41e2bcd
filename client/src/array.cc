// An array's properties, views, copies and reductions.
#include "arrayd/array.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/src/access.h"
#include "client/src/arguments.h"
#include "client/src/connection.h"
#include "client/src/errors.h"
#include "proto/model/infer.h"
#include "proto/model/views.h"

namespace arrayd {
namespace {

using client::Access;
using client::ArrayState;
using client::Check;
using client::ToModel;
using model::Layout;
using StatePtr = std::shared_ptr<const ArrayState>;

const Layout& LayoutOf(std::string_view caller, const Array& array) {
  return Access::State(caller, array)->layout;
}

Shape ToShape(const model::Dims& dims) { return std::vector(dims.begin(), dims.end()); }

model::Index ToModelIndex(const Index& index) {
  if (const auto* position = std::get_if<std::int64_t>(&index.value())) return *position;
  if (const auto* slice = std::get_if<Slice>(&index.value())) {
    return model::Slice{slice->start, slice->stop, slice->step};
  }
  if (std::holds_alternative<NewAxis>(index.value())) return model::NewAxis{};
  return model::Ellipsis{};
}

Array ViewOf(const StatePtr& base, Layout&& layout) {
  auto view = std::make_shared<ArrayState>(base->connection, std::move(layout));
  view->owner = base->owner ? base->owner : base;
  view->handle = base->handle;
  view->snapshot = base->snapshot;
  return Access::Wrap<Array>(std::move(view));
}

std::shared_ptr<ArrayState> CopyOf(std::string_view caller, const Array& array,
                                   const model::action::Copy& copy) {
  const ArrayState& source = *Access::State(caller, array);
  model::Operation operation{.action = copy};
  operation.operands.emplace_back(source.operand());
  return MakeState(source.connection, operation, Check(caller, InferCopy(source.layout, copy)));
}

model::ReduceOp FindReduction(std::string_view name) {
  const auto* found = std::ranges::find(model::kReduceOpNames, name);
  if (found == model::kReduceOpNames.end()) {
    client::Throw("reduce", model::ErrorKind::kValue,
                  fmt::format("no reduction is called \"{}\"", name));
  }
  return static_cast<model::ReduceOp>(found - model::kReduceOpNames.begin() + 1);
}

}  // namespace

Session Array::session() const {
  return Access::Wrap<Session>(Access::State("session", *this)->connection);
}

DType Array::dtype() const { return static_cast<DType>(LayoutOf("dtype", *this).dtype); }
int Array::ndim() const { return LayoutOf("ndim", *this).rank(); }
Shape Array::shape() const { return ToShape(LayoutOf("shape", *this).shape); }
Strides Array::strides() const { return ToShape(LayoutOf("strides", *this).strides); }
std::int64_t Array::offset() const { return LayoutOf("offset", *this).offset; }
std::int64_t Array::size() const { return LayoutOf("size", *this).size(); }
std::int64_t Array::itemsize() const { return SizeOf(LayoutOf("itemsize", *this).dtype); }
std::int64_t Array::nbytes() const { return LayoutOf("nbytes", *this).bytes(); }
bool Array::is_c_contiguous() const { return IsCContiguous(LayoutOf("is_c_contiguous", *this)); }

bool Array::is_f_contiguous() const {
  return IsFortranContiguous(LayoutOf("is_f_contiguous", *this));
}

Array Array::reshape(const Shape& shape, Order order) const {
  const Layout& layout = LayoutOf("reshape", *this);
  if (order == Order::keep) {
    client::Throw("reshape", model::ErrorKind::kValue, "the order must be c, fortran or any");
  }
  auto [copy_first, reshaped] = Check("reshape", Reshaped(layout, ToModel(shape), ToModel(order)));
  return ViewOf(copy_first ? CopyOf("reshape", *this, {.order = *copy_first}) : state_,
                std::move(reshaped));
}

Array Array::transpose(const Axes& axes) const {
  const Layout& layout = LayoutOf("transpose", *this);
  return ViewOf(state_, Check("transpose", Transposed(layout, ToModel(axes))));
}

Array Array::broadcast_to(const Shape& shape) const {
  const Layout& layout = LayoutOf("broadcast_to", *this);
  return ViewOf(state_, Check("broadcast_to", BroadcastTo(layout, ToModel(shape))));
}

Array Array::view(DType dtype) const {
  const Layout& layout = LayoutOf("view", *this);
  return ViewOf(state_, Check("view", Reinterpreted(layout, ToModel(dtype))));
}

Array Array::slice(std::span<const Index> indices) const {
  const Layout& layout = LayoutOf("slice", *this);
  absl::InlinedVector<model::Index, 4> subscript;
  for (const Index& index : indices) subscript.push_back(ToModelIndex(index));
  Array view = ViewOf(state_, Check("slice", Sliced(layout, subscript)));
  if (!PicksOneElement(layout, subscript)) return view;

  std::shared_ptr<ArrayState> element = CopyOf("slice", view, {});
  element->snapshot = true;
  return Access::Wrap<Array>(std::move(element));
}

Array Array::copy(Order order) const {
  return Access::Wrap<Array>(CopyOf("copy", *this, {.order = ToModel(order)}));
}

Array Array::astype(DType dtype, Order order) const {
  return Access::Wrap<Array>(CopyOf("astype", *this, {ToModel(dtype), ToModel(order)}));
}

void Array::copy_from(const Operand& source) const {
  constexpr std::string_view kCaller = "copy_from";
  const ArrayState& target = client::WritableState(kCaller, *this);
  model::Operation operation{.action = model::action::Copy{},
                             .out = target.operand(),
                             .stream = CurrentStream(*target.connection)};
  if (const Scalar* number = source.scalar()) {
    const model::Scalar scalar = ToModel(*number);
    Check(kCaller, model::CheckAssignment(target.layout, {.scalar = &scalar}));
    operation.operands.emplace_back(scalar);
  } else {
    const ArrayState& array = *Access::State(kCaller, *source.array());
    CheckSameSession(kCaller, *target.connection, *array.connection);
    Check(kCaller, model::CheckAssignment(target.layout, {.array = &array.layout}));
    operation.operands.emplace_back(array.operand());
  }
  target.connection->Send(operation);
}

Array Array::reduce(std::string_view name, const Axes& axes, const ReduceOptions& options) const {
  const model::action::Reduce reduction{FindReduction(name), ToModel(axes), options.keepdims,
                                        ToModel(options.dtype), options.ddof};
  const ArrayState& source = *Access::State(name, *this);
  model::Operation operation{.action = reduction};
  operation.operands.emplace_back(source.operand());
  return MakeArray(source.connection, operation,
                   Check(name, InferReduce(source.layout, reduction)).result);
}

}  // namespace arrayd
