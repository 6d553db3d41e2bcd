// Running results and summaries, for the package's Python half to name and document.
#include "arrayd/statistics.h"

#include "client/python/convert.h"

namespace arrayd::python {
namespace {

bool Flag(H flag) { return nb::cast<bool>(flag); }

std::int64_t Integer(H integer) { return nb::cast<std::int64_t>(integer); }

template <auto kFunction>
nb::object Reduction(H a, H axes, H dtype, H out, H keepdims, H ddof) {
  const ReduceOptions options{Flag(keepdims), ToOptionalDType(dtype), nb::cast<double>(ddof)};
  return WrapOr(out, kFunction(ToArray(a), ToAxes(axes), options, ToOut(out)));
}

template <auto kFunction>
nb::object Cumulative(H a, H axis, H dtype, H out, H include_initial) {
  const CumulativeOptions options{ToOptionalDType(dtype), Flag(include_initial)};
  return WrapOr(out, kFunction(ToArray(a), ToOptionalInteger(axis), options, ToOut(out)));
}

template <auto kFunction>
nb::object Summary(H a, H axes, H out, H keepdims) {
  return WrapOr(out, kFunction(ToArray(a), ToAxes(axes), Flag(keepdims), ToOut(out)));
}

template <auto kFunction>
nb::object Quantile(H a, H q, H axes, H out, H keepdims) {
  const Array& array = ToArray(a);
  return WrapOr(out, kFunction(array, Argument(q, &array).operand(), ToAxes(axes), Flag(keepdims),
                               ToOut(out)));
}

nb::object Average(H a, H axes, H weights, H keepdims, H returned) {
  Array total;
  Array result = average(ToArray(a), ToAxes(axes), ToOut(weights), Flag(keepdims),
                         Flag(returned) ? &total : nullptr);
  return total.valid() ? WrapAll({result, total}) : Wrap(std::move(result));
}

nb::object Histogram(H a, H bins, H range, H density, H weights) {
  const Array& array = ToArray(a);
  HistogramOptions options{.density = Flag(density), .weights = ToOut(weights)};
  if (!range.is_none()) {
    options.range.emplace(ToScalar(range[0], DType::float64), ToScalar(range[1], DType::float64));
  }
  const auto [counts, edges] = histogram(array, Argument(bins, &array).operand(), options);
  return WrapAll({counts, edges});
}

}  // namespace

void BindStatistics(nb::module_& module) {
  Define(module, "nansum", &Reduction<nansum>);
  Define(module, "nanprod", &Reduction<nanprod>);
  Define(module, "nanmin", &Reduction<nanmin>);
  Define(module, "nanmax", &Reduction<nanmax>);
  Define(module, "nanmean", &Reduction<nanmean>);
  Define(module, "nanvar", &Reduction<nanvar>);
  Define(module, "nanstd", &Reduction<nanstd>);
  Define(module, "nanargmin", &Reduction<nanargmin>);
  Define(module, "nanargmax", &Reduction<nanargmax>);
  Define(module, "cumulative_sum", &Cumulative<cumulative_sum>);
  Define(module, "cumulative_prod", &Cumulative<cumulative_prod>);
  Define(module, "cumsum", &Cumulative<cumsum>);
  Define(module, "cumprod", &Cumulative<cumprod>);
  Define(module, "nancumsum", &Cumulative<nancumsum>);
  Define(module, "nancumprod", &Cumulative<nancumprod>);
  Define(module, "ptp", &Summary<ptp>);
  Define(module, "median", &Summary<median>);
  Define(module, "nanmedian", &Summary<nanmedian>);
  Define(module, "quantile", &Quantile<quantile>);
  Define(module, "percentile", &Quantile<percentile>);
  Define(module, "average", Average);
  Define(module, "histogram", Histogram);
  Define(
      module, "count_nonzero", +[](H a, H axes, H keepdims) {
        return Wrap(count_nonzero(ToArray(a), ToAxes(axes), Flag(keepdims)));
      });
  Define(
      module, "diff", +[](H a, H n, H axis, H prepend, H append) {
        Array result = diff(ToArray(a), Integer(n), Integer(axis), ToOut(prepend), ToOut(append));
        return result.is(ToArray(a)) ? nb::borrow(a) : Wrap(std::move(result));
      });
  Define(
      module, "cov", +[](H x, H y, H rowvar, H ddof, H fweights, H aweights, H dtype) {
        return Wrap(cov(ToArray(x), ToOut(y),
                        {Flag(rowvar), Integer(ddof), ToOut(fweights), ToOut(aweights),
                         ToOptionalDType(dtype)}));
      });
  Define(
      module, "corrcoef", +[](H x, H y, H rowvar, H dtype) {
        return Wrap(corrcoef(ToArray(x), ToOut(y), {Flag(rowvar), ToOptionalDType(dtype)}));
      });
  Define(
      module, "bincount", +[](H x, H weights, H minlength) {
        return Wrap(bincount(ToArray(x), ToOut(weights), Integer(minlength)));
      });
}

}  // namespace arrayd::python
