// Reductions that pass over NaN.
#include <fmt/core.h>

#include <complex>
#include <limits>

#include "arrayd/functions.h"
#include "arrayd/statistics.h"
#include "arrayd/type_info.h"
#include "client/src/array/access.h"
#include "client/src/array/arguments.h"
#include "client/src/array/places.h"
#include "client/src/ops/lines.h"
#include "client/src/transport/errors.h"

namespace arrayd {
namespace {

using client::DeliverExactly;
using client::IsComplex;
using client::IsInexact;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Array NanAs(std::string_view caller, const Scalar& value, const Array& a) {
  return IsInexact(caller, a) ? where(isnan(a), value, a) : a;
}

// `loser` is the infinity that the reduction prefers least.
Array NanAsLoser(std::string_view caller, double loser, const Array& a) {
  return NanAs(caller, IsComplex(caller, a) ? Scalar(std::complex(loser, loser)) : loser, a);
}

// The name of the reduction that `caller` is the form of.
std::string_view Plain(std::string_view caller) { return caller.substr(std::size("nan") - 1); }

Array Extreme(std::string_view caller, const Ufunc& skipping_nan, const Array& a, const Axes& axes,
              const ReduceOptions& options, const Array& out) {
  // The plain reduction refuses a dtype.
  if (!IsInexact(caller, a) || options.dtype) return a.reduce(Plain(caller), axes, options, out);
  return DeliverExactly(caller, skipping_nan.reduce(a, axes, {.keepdims = options.keepdims}), out);
}

Array PositionOfExtreme(std::string_view caller, double loser, const Array& a, const Axes& axes,
                        const ReduceOptions& options, const Array& out) {
  if (IsInexact(caller, a) && a.size() > 0) {
    client::RequireAll(caller, (!isnan(a)).any(axes), "a slice holds nothing but NaN");
  }
  return NanAsLoser(caller, loser, a).reduce(Plain(caller), axes, options, out);
}

// The dtype in which to sum for an average of floats or complex numbers.
DType AveragingDType(std::string_view caller, const Array& a, const ReduceOptions& options,
                     const Array& out) {
  const DType target = out.valid() ? out.dtype() : a.dtype();
  for (const DType dtype : {target, options.dtype.value_or(target)}) {
    if (KindOf(client::ToModel(dtype)) >= model::Kind::kFloat) continue;
    client::Throw(caller, model::ErrorKind::kType,
                  fmt::format("{} cannot hold a result that may be NaN", dtype_name(dtype)));
  }
  return options.dtype.value_or(promote_types(a.dtype(), target));
}

// The sum of `terms`, divided by the number of elements of `a` that are not NaN, less ddof.
Array Averaged(const Array& terms, const Array& a, const Axes& axes, const ReduceOptions& options) {
  const Array total = terms.sum(axes, {options.keepdims, options.dtype});
  const Array divisor = (!isnan(a)).sum(axes, {options.keepdims}) - options.ddof;
  return where(divisor > 0, total / divisor, kNan)
      .astype(total.dtype(), Order::keep, /*copy=*/false);
}

Array Variance(std::string_view caller, const Array& a, const Axes& axes,
               const ReduceOptions& options, const Array& out) {
  const DType dtype = AveragingDType(caller, a, options, out);
  const Array centre = Averaged(NanAs(caller, 0, a), a, axes, {.keepdims = true, .dtype = dtype});
  const Array deviations =
      where(isnan(a), 0, a - centre).astype(a.dtype(), Order::keep, /*copy=*/false);
  const Array squares =
      IsComplex(caller, a) ? real(deviations * conj(deviations)) : deviations * deviations;
  return Averaged(squares, a, axes, options);
}

}  // namespace

Array nansum(const Array& a, const Axes& axes, const ReduceOptions& options, const Array& out) {
  if (client::IsShared(a)) return nansum(a.copy(Order::keep), axes, options, out);
  const client::RunsOn guard(out);
  return NanAs("nansum", 0, a).sum(axes, options, out);
}

Array nanprod(const Array& a, const Axes& axes, const ReduceOptions& options, const Array& out) {
  if (client::IsShared(a)) return nanprod(a.copy(Order::keep), axes, options, out);
  const client::RunsOn guard(out);
  return NanAs("nanprod", 1, a).prod(axes, options, out);
}

Array nanmin(const Array& a, const Axes& axes, const ReduceOptions& options, const Array& out) {
  if (client::IsShared(a)) return nanmin(a.copy(Order::keep), axes, options, out);
  const client::RunsOn guard(out);
  return Extreme("nanmin", Ufunc("fmin"), a, axes, options, out);
}

Array nanmax(const Array& a, const Axes& axes, const ReduceOptions& options, const Array& out) {
  if (client::IsShared(a)) return nanmax(a.copy(Order::keep), axes, options, out);
  const client::RunsOn guard(out);
  return Extreme("nanmax", Ufunc("fmax"), a, axes, options, out);
}

Array nanargmin(const Array& a, const Axes& axes, const ReduceOptions& options, const Array& out) {
  if (client::IsShared(a)) return nanargmin(a.copy(Order::keep), axes, options, out);
  const client::RunsOn guard(out);
  return PositionOfExtreme("nanargmin", kInfinity, a, axes, options, out);
}

Array nanargmax(const Array& a, const Axes& axes, const ReduceOptions& options, const Array& out) {
  if (client::IsShared(a)) return nanargmax(a.copy(Order::keep), axes, options, out);
  const client::RunsOn guard(out);
  return PositionOfExtreme("nanargmax", -kInfinity, a, axes, options, out);
}

Array nanmean(const Array& a, const Axes& axes, const ReduceOptions& options, const Array& out) {
  if (client::IsShared(a)) return nanmean(a.copy(Order::keep), axes, options, out);
  const client::RunsOn guard(out);
  constexpr std::string_view kCaller = "nanmean";
  if (!IsInexact(kCaller, a)) return a.mean(axes, options, out);
  const ReduceOptions summing{options.keepdims, AveragingDType(kCaller, a, options, out)};
  return DeliverExactly(kCaller, Averaged(NanAs(kCaller, 0, a), a, axes, summing), out);
}

Array nanvar(const Array& a, const Axes& axes, const ReduceOptions& options, const Array& out) {
  if (client::IsShared(a)) return nanvar(a.copy(Order::keep), axes, options, out);
  const client::RunsOn guard(out);
  constexpr std::string_view kCaller = "nanvar";
  if (!IsInexact(kCaller, a)) return a.var(axes, options, out);
  return DeliverExactly(kCaller, Variance(kCaller, a, axes, options, out), out);
}

Array nanstd(const Array& a, const Axes& axes, const ReduceOptions& options, const Array& out) {
  if (client::IsShared(a)) return nanstd(a.copy(Order::keep), axes, options, out);
  const client::RunsOn guard(out);
  constexpr std::string_view kCaller = "nanstd";
  if (!IsInexact(kCaller, a)) return a.std(axes, options, out);
  return DeliverExactly(kCaller, sqrt(Variance(kCaller, a, axes, options, out)), out);
}

Array nancumsum(const Array& a, std::optional<std::int64_t> axis, const CumulativeOptions& options,
                const Array& out) {
  if (client::IsShared(a)) return nancumsum(a.copy(Order::keep), axis, options, out);
  const client::RunsOn guard(out);
  return cumsum(NanAs("nancumsum", 0, a), axis, options, out);
}

Array nancumprod(const Array& a, std::optional<std::int64_t> axis, const CumulativeOptions& options,
                 const Array& out) {
  if (client::IsShared(a)) return nancumprod(a.copy(Order::keep), axis, options, out);
  const client::RunsOn guard(out);
  return cumprod(NanAs("nancumprod", 1, a), axis, options, out);
}

}  // namespace arrayd
