#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "tests/reference/array.h"
#include "tests/reference/reduce.h"

// Inputs for tests. A seed gives the same ones on every machine.
namespace arrayd::reference {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Bits();
  int64_t Below(int64_t bound) { return static_cast<int64_t>(Bits() % bound); }
  double Between(double low, double high);

 private:
  uint64_t state_;
};

std::vector<DType> AllDTypes();

// Zeros, infinities, NaN, subnormals, extremes, halves and the widths of integers.
std::vector<Value> SpecialValues(DType dtype);

// Special values among random ones of every magnitude.
Array Samples(DType dtype, const Shape& shape, uint64_t seed);

// Two 1-d arrays of odd length that hold every pair of special values, and then samples.
std::pair<Array, Array> SamplePairs(DType dtype);

// Finite values of modest size: integers from -100 to 100, as far as they fit, and floats from -4
// to 4.
Array ModestSamples(DType dtype, const Shape& shape, uint64_t seed);

// Values of which each one matters to `op`, and whose partial results stay finite.
Array SamplesFor(ReduceOp op, DType dtype, const Shape& shape, uint64_t seed);

// 1, 2, 3, ... in row-major order.
Array Ramp(DType dtype, const Shape& shape);

// A 1-d array.
Array Listed(DType dtype, const std::vector<long double>& values);

}  // namespace arrayd::reference
