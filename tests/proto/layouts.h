#pragma once

#include <cstdint>
#include <ostream>
#include <random>
#include <vector>

#include "proto/model/layout.h"

namespace arrayd::model {

Layout Dense(DType dtype, const Dims& shape, Order order = Order::kC);

// The offset of every element, by enumeration in C or Fortran order.
std::vector<int64_t> Addresses(const Layout& layout, Order order = Order::kC);

// A uniform number from `low` to `high`, both included.
int64_t Between(std::mt19937& random, int64_t low, int64_t high);

// Small extents with arbitrary aligned strides, so it may overlap itself. Its first byte is close
// to the start of the buffer, and its last is before kRandomBufferBytes.
Layout RandomLayout(std::mt19937& random, DType dtype);
inline constexpr int64_t kRandomBufferBytes = 4096;

// A transposed slice of `layout`, with steps of either sign. Requires that it is not empty.
Layout RandomView(std::mt19937& random, const Layout& layout);

void PrintTo(const Layout& layout, std::ostream* out);
void PrintTo(DType dtype, std::ostream* out);

}  // namespace arrayd::model
