// Questions about dtypes, which need no session.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "arrayd/dtype.h"
#include "arrayd/operand.h"

namespace arrayd {

// The array API standard's kinds. Booleans are neither integral nor numeric.
enum class DTypeKind : std::uint8_t {
  bool_,
  signed_integer,
  unsigned_integer,
  integral,
  real_floating,
  complex_floating,
  numeric,
};

bool isdtype(DType dtype, DTypeKind kind);

// NumPy's rules for which casts to allow, from the strictest.
enum class Casting : std::uint8_t { no, safe, same_kind, unsafe };

bool can_cast(DType from, DType to, Casting casting = Casting::safe);

// The narrowest dtype to which both cast safely.
DType promote_types(DType a, DType b);

// The dtype to which all promote. Weak scalars count only by their kind, so
// `result_type({DType::float32}, {2.5})` is float32. There must be at least one argument.
DType result_type(std::span<const DType> dtypes, std::span<const Scalar> scalars = {});
inline DType result_type(std::initializer_list<DType> dtypes,
                         std::initializer_list<Scalar> scalars = {}) {
  return result_type(std::span(dtypes.begin(), dtypes.size()),
                     std::span(scalars.begin(), scalars.size()));
}

struct FloatInfo {
  DType dtype;
  int bits;
  // The distance from 1 to the next number.
  double eps;
  double min;
  double max;
  double smallest_normal;
  double smallest_subnormal;
};

// For a complex dtype, describes its parts. Any other but a float's is a value error.
FloatInfo finfo(DType dtype);

struct IntegerInfo {
  DType dtype;
  int bits;
  std::int64_t min;
  std::uint64_t max;
};

// Any dtype but an integer's is a value error.
IntegerInfo iinfo(DType dtype);

}  // namespace arrayd
