#pragma once

#include <optional>
#include <vector>

#include "tests/reference/arithmetic.h"
#include "tests/reference/array.h"

namespace arrayd::reference {

// numpy.can_cast with casting="safe" and casting="same_kind".
bool CastsSafely(DType from, DType to);
bool CastsWithinKind(DType from, DType to);

struct Operand {
  Array array;
  // A Python int, float or complex, held as a 0-d array of the widest dtype of its kind. An int
  // must fit the loop, unless it is only compared.
  bool weak = false;
};

// NumPy's function of arrays that broadcast, or nothing where it raises TypeError.
std::optional<Array> Elementwise(Op op, const std::vector<Operand>& operands);

// Whether NumPy raises ValueError in place of this result of Elementwise, as it does for an integer
// to a negative power.
bool IsRefused(const Array& result);

// Elementwise with no promotion: the operands are as Apply takes them.
Array ApplyToEach(Op op, const std::vector<Array>& operands);

}  // namespace arrayd::reference
