// Running sums and products, and the differences that undo them.
#include <fmt/core.h>

#include "arrayd/manipulation.h"
#include "arrayd/statistics.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/places.h"
#include "client/src/ops/lines.h"
#include "client/src/ops/rearranging.h"
#include "client/src/transport/errors.h"

namespace arrayd {
namespace {

using client::Check;
using client::LayoutOf;
using client::Throw;
using model::ReduceOp;

// An `end` without axes is spread over one slice of `a`.
Array AsSliceOf(const Array& a, int axis, const Array& end) {
  if (end.ndim() > 0) return end;
  Shape shape = a.shape();
  shape[axis] = 1;
  return end.broadcast_to(shape);
}

Array Cumulative(std::string_view caller, ReduceOp op, const Array& a, std::optional<int64_t> axis,
                 const CumulativeOptions& options, const Array& out) {
  const client::RunsOn guard(out);
  const model::Layout& layout = LayoutOf(caller, a);
  const Array source = axis && layout.rank() > 0 ? a : a.reshape(layout.size());
  const int along = Check(caller, model::NormalizeAxis(axis.value_or(0), source.ndim()));
  std::optional<model::DType> dtype = client::ToModel(options.dtype);
  // In NumPy, a wider `out` widens the arithmetic too.
  if (!dtype && out.valid()) dtype = Promote(layout.dtype, LayoutOf(caller, out).dtype);

  Array result = client::Accumulated(caller, source, {op, along, dtype});
  if (options.include_initial) {
    const Array initial =
        client::SessionBeside(a).full({}, op == ReduceOp::kSum ? 0 : 1, result.dtype());
    result = concat({AsSliceOf(result, along, initial), result}, along);
  }
  return client::DeliverExactly(caller, result, out);
}

int64_t AxisOrOnlyOne(std::string_view caller, const Array& a, std::optional<int64_t> axis) {
  if (const int rank = LayoutOf(caller, a).rank(); !axis && rank > 1) {
    Throw(caller, model::ErrorKind::kValue,
          fmt::format("an array with {} axes needs an axis", rank));
  }
  return axis.value_or(0);
}

}  // namespace

Array cumsum(const Array& a, std::optional<std::int64_t> axis, const CumulativeOptions& options,
             const Array& out) {
  return Cumulative("cumsum", ReduceOp::kSum, a, axis, options, out);
}

Array cumprod(const Array& a, std::optional<std::int64_t> axis, const CumulativeOptions& options,
              const Array& out) {
  return Cumulative("cumprod", ReduceOp::kProd, a, axis, options, out);
}

Array cumulative_sum(const Array& a, std::optional<std::int64_t> axis,
                     const CumulativeOptions& options, const Array& out) {
  constexpr std::string_view kCaller = "cumulative_sum";
  return Cumulative(kCaller, ReduceOp::kSum, a, AxisOrOnlyOne(kCaller, a, axis), options, out);
}

Array cumulative_prod(const Array& a, std::optional<std::int64_t> axis,
                      const CumulativeOptions& options, const Array& out) {
  constexpr std::string_view kCaller = "cumulative_prod";
  return Cumulative(kCaller, ReduceOp::kProd, a, AxisOrOnlyOne(kCaller, a, axis), options, out);
}

Array diff(const Array& a, std::int64_t n, std::int64_t axis, const Array& prepend,
           const Array& append) {
  constexpr std::string_view kCaller = "diff";
  if (n == 0) return a;
  if (n < 0)
    Throw(kCaller, model::ErrorKind::kValue, fmt::format("n cannot be negative, but is {}", n));
  const int rank = client::RequireAxes(kCaller, a, 1);
  const int along = Check(kCaller, model::NormalizeAxis(axis, rank));

  std::vector<Array> parts;
  if (prepend.valid()) parts.push_back(AsSliceOf(a, along, prepend));
  parts.push_back(a);
  if (append.valid()) parts.push_back(AsSliceOf(a, along, append));
  Array result = parts.size() > 1 ? concat(parts, along) : a;
  do {
    const Array after = client::SliceAlong(result, along, Slice{.start = 1});
    const Array before = client::SliceAlong(result, along, Slice{.stop = -1});
    result = result.dtype() == DType::bool_ ? after != before : after - before;
  } while (--n > 0 && result.shape()[along] > 0);
  return result;
}

}  // namespace arrayd
