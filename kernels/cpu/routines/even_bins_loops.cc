#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/routines/even_bins.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/routines/even_bins_loops.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include "kernels/cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void FindBins(EvenBins bins, const std::byte* elements, int64_t* found, int64_t count) {
  const auto* const edges = reinterpret_cast<const T*>(bins.edges);
  const auto last_bin = static_cast<int32_t>(bins.bins) - 1;
  const T last_edge = edges[last_bin + 1];
  // Apart, so that the arithmetic is vectorised although the look-up is not.
  ARRAYD_VECTORIZE
  for (int64_t i = 0; i < count; ++i) {
    const T x = Read<T>(elements, i);
    const int32_t nearest = bins.Nearest(x);
    found[i] = x == last_edge ? last_bin : nearest;
  }
  ARRAYD_VECTORIZE
  for (int64_t i = 0; i < count; ++i) found[i] -= Read<T>(elements, i) >= edges[found[i]] ? 0 : 1;
}

}  // namespace

EvenBinsLoop EvenBinsLoopFor(model::DType dtype) {
  return dtype == model::DType::kFloat32 ? FindBins<float> : FindBins<double>;
}

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace arrayd::kernels::cpu {

HWY_EXPORT(EvenBinsLoopFor);

EvenBinsLoop FindEvenBinsLoop(model::DType dtype) {
  return HWY_DYNAMIC_DISPATCH(EvenBinsLoopFor)(dtype);
}

}  // namespace arrayd::kernels::cpu
#endif
