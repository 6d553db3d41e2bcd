// Counting elements by bins.
#include <fmt/core.h>

#include <algorithm>

#include "arrayd/creation.h"
#include "arrayd/functions.h"
#include "arrayd/statistics.h"
#include "arrayd/type_info.h"
#include "client/src/array/access.h"
#include "client/src/array/places.h"
#include "client/src/array/writes.h"
#include "client/src/ops/lines.h"
#include "client/src/ops/routine_call.h"
#include "client/src/transport/errors.h"
#include "proto/model/infer.h"

namespace arrayd {
namespace {

using client::kButFirst;
using client::kButLast;
using client::LayoutOf;
using client::RequireAll;
using client::Throw;

constexpr std::string_view kHistogram = "histogram";

Array Binned(const Array& elements, const Array& edges, const Array& weights) {
  return client::CallRoutine(kHistogram, model::action::Histogram{}, elements, {edges, weights});
}

// Binned, in the dtype of the weights.
Array Weighed(const Array& elements, const Array& edges, const Array& weights) {
  if (!client::IsComplex(kHistogram, weights)) {
    const Array sums = Binned(elements, edges, weights);
    // Sums of integers wrap, whereas a cast straight from floats would saturate.
    const bool wraps =
        isdtype(weights.dtype(), DTypeKind::integral) && weights.dtype() != DType::uint64;
    return client::Converted(wraps ? sums.astype(DType::int64) : sums, weights.dtype());
  }
  const client::Draft sums(Binned(elements, edges, weights.real()).astype(weights.dtype()));
  sums.Write(sums.array().imag(), Binned(elements, edges, weights.imag()));
  return sums.array();
}

int64_t BinCount(const Array& beside, const Operand& bins) {
  const Array given = client::ArrayBeside(beside, bins);
  if (client::IsInexact(kHistogram, given)) {
    Throw(kHistogram, model::ErrorKind::kType, "bins must be an integer or an array of edges");
  }
  const int64_t count = bins.scalar() != nullptr
                            ? std::get<int64_t>(Scalar(*bins.scalar(), DType::int64).value())
                            : given.astype(DType::int64).item<int64_t>();
  if (count < 1 || count == INT64_MAX) {
    Throw(kHistogram, model::ErrorKind::kValue, fmt::format("cannot make {} bins", count));
  }
  return count;
}

DType FloatFor(std::optional<DType> dtype) {
  return dtype && isdtype(*dtype, DTypeKind::real_floating) ? *dtype : DType::float64;
}

// Absent if both ends are weak.
std::optional<DType> DTypeOf(const std::pair<Scalar, Scalar>& range) {
  const std::optional<DType> first = range.first.dtype();
  const std::optional<DType> last = range.second.dtype();
  if (first && last) return promote_types(*first, *last);
  return first ? first : last;
}

// As in NumPy, they are computed in the precision of the outer two, and rounded to that of `a` if
// those are weak.
Array EqualEdges(const Array& a, int64_t bins, std::optional<std::pair<Scalar, Scalar>> range) {
  if (!range && a.size() == 0) range.emplace(0, 1);
  const std::optional<DType> typed = range ? DTypeOf(*range) : a.dtype();
  const auto outer_edge = [&](const Array& given) {
    client::RequireReal(kHistogram, "the range", given);
    return given.astype(FloatFor(typed));
  };
  const Array first = outer_edge(range ? client::ArrayBeside(a, range->first) : a.min());
  const Array last = outer_edge(range ? client::ArrayBeside(a, range->second) : a.max());

  const Array margin = (first == last).astype(first.dtype()) / 2;
  Array edges = linspace(client::SessionBeside(a), first - margin, last + margin, bins + 1)
                    .astype(FloatFor(promote_types(a.dtype(), typed.value_or(a.dtype()))));
  if ((edges.slice(kButLast) < edges.slice(kButFirst)).all().item<bool>()) return edges;
  RequireAll(kHistogram, isfinite(first) & isfinite(last), "the range must be finite");
  RequireAll(kHistogram, first <= last, "the range cannot end before it starts");
  Throw(kHistogram, model::ErrorKind::kValue,
        fmt::format("{} cannot tell {} bins apart in this range", dtype_name(edges.dtype()), bins));
}

Array CheckedEdges(const Array& edges) {
  client::RequireOneAxis(kHistogram, "the edges", edges);
  client::RequireReal(kHistogram, "the edges", edges);
  RequireAll(kHistogram, !(edges.slice(kButLast) > edges.slice(kButFirst)), "the edges must rise");
  return edges;
}

}  // namespace

Array bincount(const Array& x, const Array& weights, std::int64_t minlength) {
  if (client::IsShared(x)) return bincount(x.copy(Order::keep), weights, minlength);
  constexpr std::string_view kCaller = "bincount";
  client::RequireOneAxis(kCaller, "x", x);
  if (client::IsInexact(kCaller, x)) {
    Throw(kCaller, model::ErrorKind::kType,
          fmt::format("x must hold integers, not {}", dtype_name(x.dtype())));
  }
  if (minlength < 0) {
    Throw(kCaller, model::ErrorKind::kValue,
          fmt::format("minlength cannot be negative, but is {}", minlength));
  }
  if (x.size() == 0 && (!weights.valid() || weights.size() == 0)) {
    return client::SessionBeside(x).zeros(minlength,
                                          DType::int64);  // NumPy's dtype, with weights too.
  }
  const Array indices = x.astype(DType::int64, Order::keep, /*copy=*/false);
  // A negative index becomes greater than all others, so one wait answers both questions.
  const uint64_t greatest = x.size() == 0 ? 0 : indices.view(DType::uint64).max().item<uint64_t>();
  if (greatest >= INT64_MAX) {
    Throw(kCaller, model::ErrorKind::kValue,
          "no element may be negative, and the length must fit int64");
  }
  const model::action::Bincount action{std::max(static_cast<int64_t>(greatest) + 1, minlength)};
  return client::CallRoutine(kCaller, action, indices, {weights});
}

HistogramResult histogram(const Array& a, const Operand& bins, const HistogramOptions& options) {
  if (client::IsShared(a)) return histogram(a.copy(Order::keep), bins, options);
  client::RequireReal(kHistogram, "the array", a);
  const Array& weights = options.weights;
  if (weights.valid() && weights.shape() != a.shape()) {
    Throw(kHistogram, model::ErrorKind::kValue,
          fmt::format("weights of shape {} do not fit {}",
                      model::ToString(LayoutOf(kHistogram, weights).shape),
                      model::ToString(LayoutOf(kHistogram, a).shape)));
  }
  const Array elements = (a.dtype() == DType::bool_ ? a.astype(DType::uint8) : a).reshape(a.size());
  const bool equal_bins = bins.array() == nullptr || bins.array()->ndim() == 0;
  const Array edges = equal_bins ? EqualEdges(elements, BinCount(a, bins), options.range)
                                 : CheckedEdges(*bins.array());

  const Array counts = weights.valid() ? Weighed(elements, edges, weights.reshape(a.size()))
                                       : Binned(elements, edges, {});
  if (!options.density) return {counts, edges};
  return {counts / diff(edges).astype(DType::float64) / counts.sum(), edges};
}

}  // namespace arrayd
