// Reading, writing and finding chosen elements: along an axis, under a mask, on a diagonal.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "arrayd/functions.h"
#include "arrayd/manipulation.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/places.h"
#include "client/src/array/writes.h"
#include "client/src/ops/rearranging.h"
#include "client/src/ops/selection.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"

namespace arrayd {

void client::CheckCasting(std::string_view caller, DType from, DType to, Casting casting) {
  if (can_cast(from, to, casting)) return;
  constexpr std::array<std::string_view, 3> kNames = {"no", "safe", "same_kind"};
  Throw(caller, model::ErrorKind::kType,
        fmt::format("casting \"{}\" does not allow {} to become {}",
                    kNames.at(static_cast<size_t>(casting)), dtype_name(from), dtype_name(to)));
}

namespace {

using client::Check;
using client::LayoutOf;
using client::Throw;
using client::ToModel;
using model::Layout;

void CheckIndices(std::string_view caller, const Array& indices, int rank) {
  const Layout& layout = LayoutOf(caller, indices);
  if (!IsInteger(layout.dtype)) {
    Throw(caller, model::ErrorKind::kIndex,
          fmt::format("the indices must be integers, not {}", Name(layout.dtype)));
  }
  if (layout.rank() != rank) {
    Throw(caller, model::ErrorKind::kValue,
          fmt::format("the indices must have rank {}, not {}", rank, layout.rank()));
  }
}

// The subscript that has `indices` for one axis, and leaves each element in its place on the rest.
std::vector<Index> SubscriptAlong(std::string_view caller, const Array& a, const Array& indices,
                                  int64_t given_axis) {
  const Layout& layout = LayoutOf(caller, a);
  const int chosen = Check(caller, model::NormalizeAxis(given_axis, layout.rank()));
  CheckIndices(caller, indices, layout.rank());
  std::vector<Index> subscript(layout.rank(), indices);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (axis == chosen) continue;
    subscript[axis] =
        client::LineAlong(client::SessionBeside(a).arange(layout.shape[axis]), axis, layout.rank());
  }
  return subscript;
}

// A weak number takes the target's dtype unless it is of a higher kind. A bool is never weak.
DType DTypeBeside(const Scalar& number, DType target) {
  if (std::holds_alternative<bool>(number.value())) return DType::bool_;
  return number.dtype() ? *number.dtype() : result_type({target}, {number});
}

}  // namespace

Array take_along_axis(const Array& a, const Array& indices, std::optional<std::int64_t> axis) {
  const Array source = axis ? a : client::LineAlong(a, 0, 1);
  const auto subscript = SubscriptAlong("take_along_axis", source, indices, axis.value_or(0));
  return source.slice(std::span(subscript));
}

void put_along_axis(const Array& a, const Array& indices, const Operand& values,
                    std::optional<std::int64_t> axis) {
  constexpr std::string_view kCaller = "put_along_axis";
  const client::RunsOn guard(a);
  if (axis) return a.assign(SubscriptAlong(kCaller, a, indices, *axis), values);
  CheckIndices(kCaller, indices, 1);
  // put would repeat values that are too few.
  const client::Draft spread(client::SessionBeside(a).empty(indices.shape(), a.dtype()));
  spread.Write(spread.array(), values);
  a.put(indices.astype(DType::int64), spread.array());
}

void copyto(const Array& target, const Operand& source, Casting casting, const Array& mask) {
  constexpr std::string_view kCaller = "copyto";
  const client::RunsOn guard(target);
  const Layout& layout = client::WritableState(kCaller, target).layout;
  const Scalar* number = source.scalar();
  const Array values = number != nullptr ? client::SessionBeside(target).full(
                                               {}, *number, DTypeBeside(*number, target.dtype()))
                                         : *source.array();
  const Layout& given = LayoutOf(kCaller, values);
  client::CheckCasting(kCaller, values.dtype(), target.dtype(), casting);
  if (!mask.valid()) return target.copy_from(values);

  client::CheckCasting(kCaller, mask.dtype(), DType::bool_, Casting::safe);
  Check(kCaller, model::CheckAssignment(layout, {.array = &given}));
  // An assignment, unlike `where`, drops leading axes of length 1.
  Array converted = values.astype(target.dtype(), Order::keep, /*copy=*/false);
  while (converted.ndim() > layout.rank()) converted = converted.squeeze(0);
  where(mask, converted, target, target);
}

void fill_diagonal(const Array& a, const Operand& values, bool wrap) {
  constexpr std::string_view kCaller = "fill_diagonal";
  const client::RunsOn guard(a);
  const int rank = client::RequireAxes(kCaller, a, 2);
  const Shape shape = a.shape();
  if (rank > 2 && std::ranges::count(shape, shape[0]) != rank) {
    Throw(kCaller, model::ErrorKind::kValue,
          fmt::format("more than two axes must all have one length, unlike {}",
                      model::ToString(ToModel(shape))));
  }
  const bool wraps = wrap && shape[0] > shape[1];
  if (rank == 2 && !wraps && values.scalar() != nullptr)
    return client::WritableDiagonal(kCaller, a, 0, 0, 1).copy_from(values);

  int64_t step = 1;
  for (int axis = 1; axis < rank; ++axis) step = (step * shape[axis]) + 1;
  const int64_t end = rank == 2 && !wraps ? std::min(shape[0], shape[1]) * shape[1] : a.size();
  a.put(client::SessionBeside(a).arange(0, end, step), values);
}

Array flatnonzero(const Array& a) { return client::FlatNonzero(atleast_1d(a)); }

Array argwhere(const Array& a) {
  const Array rows = stack(atleast_1d(a).nonzero()).transpose();
  return client::SliceAlong(rows, 1, {.stop = a.ndim()});
}

}  // namespace arrayd
