#include "kernels/cpu/program/product_range.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cfenv>
#include <cstring>

#include "kernels/cpu/loops/elements.h"

namespace arrayd::kernels::cpu {

ProductRange::ProductRange(const ProductRangeLoops& loops, int64_t max_width, Scratch& scratch)
    : loops_(loops), exponents_(scratch.TakeArray<int64_t>(max_width)) {}

bool ProductRange::WasLeft() {
#ifdef __x86_64__
  // The C library would also save and load the x87's state, which takes longer than a level.
  constexpr unsigned kFlags = _MM_EXCEPT_OVERFLOW | _MM_EXCEPT_UNDERFLOW;
  const unsigned status = _mm_getcsr();
  if ((status & kFlags) == 0) return false;
  _mm_setcsr(status & ~kFlags);
#else
  if (std::fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) == 0) return false;
  std::feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
#endif
  return true;
}

void ProductRange::Start(int64_t width) {
  width_ = width;
  has_exponents_ = false;
}

int64_t* ProductRange::Exponents() {
  if (!has_exponents_) std::fill_n(exponents_, width_, 0);
  has_exponents_ = true;
  return exponents_;
}

void ProductRange::MendAlongRows(std::byte* out, const std::byte* in, int64_t rows,
                                 int64_t length) {
  if (WasLeft()) loops_.along_rows(out, in, rows, length, Exponents());
}

void ProductRange::MendAcrossRows(std::byte* out, const std::byte* first, const std::byte* second,
                                  int64_t pairs) {
  if (WasLeft()) loops_.across_rows(out, first, second, pairs, width_, Exponents());
}

void ProductRange::Restore(std::byte* products) const {
  if (!has_exponents_) return;
  loops_.unscale(products, exponents_, width_);
  WasLeft();  // A result that is out of range is no reason to mend the next one.
}

void ProductRange::Save(std::byte* exponents) const {
  if (has_exponents_) {
    std::memcpy(exponents, exponents_, width_ * sizeof(int64_t));
  } else {
    std::memset(exponents, 0, width_ * sizeof(int64_t));
  }
}

void ProductRange::Add(const std::byte* exponents) {
  int64_t* const own = Exponents();
  for (int64_t i = 0; i < width_; ++i) own[i] += Read<int64_t>(exponents, i);
}

}  // namespace arrayd::kernels::cpu
