#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/loops/loops.h"
#include "kernels/cpu/runtime/scratch.h"

namespace arrayd::kernels::cpu {

// Keeps the partial results of float products within range. A level of the tree is multiplied
// plainly, and the processor's flags tell whether anything overflowed or underflowed. Only then is
// it done again, with powers of two set aside in one exponent for each result. That is exact, so
// the results are those of a float whose exponent has no bounds.
class ProductRange {
 public:
  ProductRange(const ProductRangeLoops& loops, int64_t max_width, Scratch& scratch);

  // Whether this thread's arithmetic has overflowed or underflowed since the last call.
  static bool WasLeft();

  // Begins `width` products.
  void Start(int64_t width);
  // Each follows the loop in PairLoops of that name, with the same arguments.
  void MendAlongRows(std::byte* out, const std::byte* in, int64_t rows, int64_t length);
  void MendAcrossRows(std::byte* out, const std::byte* first, const std::byte* second,
                      int64_t pairs);
  // Gives the finished products back what was set aside.
  void Restore(std::byte* products) const;

  // For a product in pieces. `exponents` has an int64 for each result, at any alignment.
  void Save(std::byte* exponents) const;
  void Add(const std::byte* exponents);

 private:
  int64_t* Exponents();

  const ProductRangeLoops& loops_;
  int64_t width_ = 0;
  bool has_exponents_ = false;  // Most products never need them cleared.
  int64_t* exponents_;
};

}  // namespace arrayd::kernels::cpu
