#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>

#include "absl/status/statusor.h"
#include "proto/model/dtype.h"

namespace arrayd::model {

// A number given in place of an array.
struct Scalar {
  std::variant<bool, int64_t, uint64_t, double, std::complex<double>> value;
  // Absent for a weak scalar, which like a Python number takes its precision from the arrays
  // beside it.
  std::optional<DType> dtype;

  bool operator==(const Scalar&) const = default;
};

// One element in the leading bytes, as it lies in memory; the rest is zero.
struct alignas(8) Element {
  std::array<std::byte, 16> bytes{};
};

// The scalar's own dtype, or for a weak one the dtype of numpy.asarray(value).
DType DefaultType(const Scalar& scalar);

// Whether the scalar's value, less any fraction, is in the range of the integer `dtype`.
bool Fits(const Scalar& scalar, DType dtype);

// Converts as NumPy stores a scalar in an array. A weak number outside an integer dtype's range
// is an overflow error, a weak NaN for an integer a value error, and a weak complex for a real
// dtype a type error. A typed scalar is cast as an array is.
absl::StatusOr<Element> ToElement(const Scalar& scalar, DType dtype);

// What ToElement gives, as a typed scalar.
absl::StatusOr<Scalar> Converted(const Scalar& scalar, DType dtype);

// The typed scalar that holds exactly the element at `bytes`.
Scalar FromElement(const std::byte* bytes, DType dtype);

}  // namespace arrayd::model
