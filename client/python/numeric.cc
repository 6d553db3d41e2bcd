#include "arrayd/numeric.h"

#include <optional>

#include "client/python/convert.h"

namespace arrayd::python {
namespace {

// Only a number takes `huge_as`, so that a list keeps its own dtype.
Argument Beside(H object, const Array& array, DType huge_as) {
  return {object, &array, IsNumber(object) ? std::optional(huge_as) : std::nullopt};
}

nb::object Clip(H a, H min, H max, H out) {
  const Array& array = ToArray(a);
  const auto convert = [&](H bound, bool upper) -> std::optional<Argument> {
    if (bound.is_none()) return std::nullopt;
    // No Scalar holds it, but it is beyond every integer dtype's range.
    const bool exact = !IsInexact(array.dtype());
    if (exact && IsHugeInteger(bound) && (nb::int_(0) < bound) == upper) return std::nullopt;
    return Beside(bound, array, exact ? DType::int64 : array.dtype());
  };
  const auto operand = [](const std::optional<Argument>& bound) {
    return bound ? std::optional(bound->operand()) : std::nullopt;
  };
  const std::optional<Argument> low = convert(min, /*upper=*/false);
  const std::optional<Argument> high = convert(max, /*upper=*/true);
  return WrapOr(out, clip(array, operand(low), operand(high), ToOut(out)));
}

std::optional<double> ToOptionalDouble(H number) {
  return number.is_none() ? std::nullopt : std::optional(nb::cast<double>(number));
}

nb::object NanToNum(H a, H nan, H posinf, H neginf, H out) {
  const Replacements replacements{nb::cast<double>(nan), ToOptionalDouble(posinf),
                                  ToOptionalDouble(neginf)};
  return WrapOr(out, nan_to_num(ToArray(a), replacements, ToOut(out)));
}

// `a` or `b` is an array.
template <class Result>
Result Compare(Result (*function)(const Operand&, const Operand&, const Operand&, const Operand&,
                                  bool),
               H a, H b, H rtol, H atol, H equal_nan) {
  const Array& array = ToArray(AsArray(a) != nullptr ? a : b);
  const auto convert = [&](H object) { return Beside(object, array, DType::float64); };
  return function(convert(a).operand(), convert(b).operand(), convert(rtol).operand(),
                  convert(atol).operand(), nb::cast<bool>(equal_nan));
}

}  // namespace

void BindNumeric(nb::module_& m) {
  Define(m, "clip", Clip);
  Define(m, "nan_to_num", NanToNum);
  Define(
      m, "round", +[](H a, H decimals, H out) {
        return WrapOr(out, round(ToArray(a), nb::cast<std::int64_t>(decimals), ToOut(out)));
      });
  Define(m, "fix", +[](H a, H out) { return WrapOr(out, fix(ToArray(a), ToOut(out))); });
  Define(m, "isposinf", +[](H a, H out) { return WrapOr(out, isposinf(ToArray(a), ToOut(out))); });
  Define(m, "isneginf", +[](H a, H out) { return WrapOr(out, isneginf(ToArray(a), ToOut(out))); });
  Define(m, "angle", +[](H z, H deg) { return Wrap(angle(ToArray(z), nb::cast<bool>(deg))); });
  Define(m, "sinc", +[](H x) { return Wrap(sinc(ToArray(x))); });
  Define(m, "isreal", +[](H a) { return Wrap(isreal(ToArray(a))); });
  Define(m, "iscomplex", +[](H a) { return Wrap(iscomplex(ToArray(a))); });
  Define(
      m, "isclose", +[](H a, H b, H rtol, H atol, H equal_nan) {
        return Wrap(Compare(isclose, a, b, rtol, atol, equal_nan));
      });
  Define(
      m, "allclose", +[](H a, H b, H rtol, H atol, H equal_nan) {
        return nb::cast(Compare(allclose, a, b, rtol, atol, equal_nan));
      });
  Define(
      m, "array_equal", +[](H a, H b, H equal_nan) {
        return nb::cast(array_equal(ToArray(a), ToArray(b), nb::cast<bool>(equal_nan)));
      });
}

}  // namespace arrayd::python
