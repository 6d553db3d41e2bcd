#include "kernels/cpu/loops/elements.h"
#include "kernels/cpu/loops/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/loops/chain_loops.cc"
#include <hwy/foreach_target.h>
// The rest is compiled once for each target.
#include "kernels/cpu/loops/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace arrayd::kernels::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Half of the processor's vector registers.
constexpr int kHeldVectors = HWY_TARGET == HWY_AVX3 ? 16 : 8;

// Of two NaNs the first survives. The compiler could swap the operands of a sum or a product in one
// place and not in another, so these are assembly.
#define ARRAYD_ORDERED(Name, instruction)                                           \
  template <class V>                                                                \
  HWY_INLINE V Name(V a, V b) {                                                     \
    V result;                                                                       \
    if constexpr (sizeof(hn::TFromV<V>) == 4) {                                     \
      asm(instruction "ps %2, %1, %0" : "=v"(result.raw) : "v"(a.raw), "v"(b.raw)); \
    } else {                                                                        \
      asm(instruction "pd %2, %1, %0" : "=v"(result.raw) : "v"(a.raw), "v"(b.raw)); \
    }                                                                               \
    return result;                                                                  \
  }
ARRAYD_ORDERED(Sum, "vadd")
ARRAYD_ORDERED(Product, "vmul")
#undef ARRAYD_ORDERED

// Takes kVectors vectors, from element `first` on, through the whole chain.
template <class T, int kVectors>
HWY_INLINE void RunLinks(std::span<const Link> links, const Source* sources, uint64_t first) {
  constexpr int kPerBlock = kBlock / kLanes<T>;
  const hn::ScalableTag<T> tag;
  hn::Vec<decltype(tag)> held[kVectors];
#define ARRAYD_EACH _Pragma("GCC unroll 16") for (int i = 0; i < kVectors; ++i)
  ARRAYD_EACH held[i] = hn::Zero(tag);
  for (const Link link : links) {
    const int64_t step = sources[link.value].block_step;
    std::byte* const data =
        sources[link.value].data + first / kBlock * step + first % kBlock * sizeof(T);
    const auto at = [&](int i) __attribute__((always_inline)) {
      return reinterpret_cast<T*>(data + i / kPerBlock * step) + i % kPerBlock * kLanes<T>;
    };
    // clang-format off
    switch (link.kind) {
      using enum Link::Kind;
      case kLoad:         ARRAYD_EACH held[i] = hn::LoadU(tag, at(i)); break;
      case kStore:        ARRAYD_EACH hn::StoreU(held[i], tag, at(i)); break;
      case kAdd:          ARRAYD_EACH held[i] = Sum(held[i], hn::LoadU(tag, at(i))); break;
      case kAddTo:        ARRAYD_EACH held[i] = Sum(hn::LoadU(tag, at(i)), held[i]); break;
      case kSubtract:     ARRAYD_EACH held[i] = held[i] - hn::LoadU(tag, at(i)); break;
      case kSubtractFrom: ARRAYD_EACH held[i] = hn::LoadU(tag, at(i)) - held[i]; break;
      case kMultiply:     ARRAYD_EACH held[i] = Product(held[i], hn::LoadU(tag, at(i))); break;
      case kMultiplyInto: ARRAYD_EACH held[i] = Product(hn::LoadU(tag, at(i)), held[i]); break;
      case kDivide:       ARRAYD_EACH held[i] = held[i] / hn::LoadU(tag, at(i)); break;
      case kDivideInto:   ARRAYD_EACH held[i] = hn::LoadU(tag, at(i)) / held[i]; break;
      case kSquare:       ARRAYD_EACH held[i] = held[i] * held[i]; break;
      case kSqrt:         ARRAYD_EACH held[i] = hn::Sqrt(held[i]); break;
      case kAbs:          ARRAYD_EACH held[i] = hn::Abs(held[i]); break;
      case kNegative:     ARRAYD_EACH held[i] = hn::Neg(held[i]); break;
    }
    // clang-format on
  }
#undef ARRAYD_EACH
}

template <class T>
void RunChain(std::span<const Link> links, const Source* sources, int64_t begin, int64_t end) {
  constexpr int kHeld = kHeldVectors * kLanes<T>;
  if constexpr (kHeld > kBlock) {
    for (; end - begin > kHeld - kBlock; begin += kHeld) {
      RunLinks<T, kHeldVectors>(links, sources, begin);
    }
  }
  constexpr int kLeast = std::min<int>(kHeld, kBlock);
  for (; begin < end; begin += kLeast) RunLinks<T, kLeast / kLanes<T>>(links, sources, begin);
}

}  // namespace

ChainLoop ChainLoopFor(model::DType dtype) {
  if (dtype == model::DType::kFloat32) return RunChain<float>;
  return dtype == model::DType::kFloat64 ? RunChain<double> : nullptr;
}

#else

ChainLoop ChainLoopFor(model::DType) { return nullptr; }

#endif

}  // namespace arrayd::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace arrayd::kernels::cpu {

HWY_EXPORT(ChainLoopFor);

ChainLoop FindChainLoop(model::DType dtype) { return HWY_DYNAMIC_DISPATCH(ChainLoopFor)(dtype); }

}  // namespace arrayd::kernels::cpu
#endif
